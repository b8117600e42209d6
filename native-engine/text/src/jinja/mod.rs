//! Jinja templates, rendered by MiniJinja.

mod program;
mod values;
mod variables;

use std::collections::HashSet;

use firesteel_plugin::arrow_array::builder::StringBuilder;
use firesteel_plugin::arrow_array::{Array, StringArray, StructArray, new_empty_array};
use firesteel_plugin::arrow_schema::{DataType, Fields};
use firesteel_plugin::{Bound, Call, Function, Parameter, Result};
use minijinja::Value;

use self::program::Program;
use self::variables::variables;
use crate::limits;

pub const FUNCTIONS: &[Function] = &[Function::new(
    "jinja_render",
    "Renders a Jinja template with the fields of a struct. If strict, a NULL field that it mentions gives NULL.",
    &[
        Parameter::constant("template", "STRING"),
        Parameter::column("vars", "ANY"),
        Parameter::constant("strict", "BOOLEAN").default("true"),
    ],
    bind,
)];

/// MiniJinja's compiler recurses once for each operator of a chain.
const MAX_BYTES: usize = 1 << 20;

fn bind(call: &Call) -> Result<Bound> {
    let DataType::Struct(fields) = call.data_type("vars")? else {
        return Err("`vars` must be a struct, such as named_struct('name', name)".into());
    };
    let (source, strict) = (call.string("template")?, call.boolean("strict")?);
    let renderer = limits::on_large_stack(|| Renderer::new(source, fields, strict))?;
    Ok(Bound::new(DataType::Utf8, move |batch| limits::on_large_stack(|| renderer.render(batch.typed("vars")?))))
}

struct Renderer {
    program: Program,
    /// The positions of the fields that the template mentions.
    used: Vec<usize>,
    strict: bool,
}

impl Renderer {
    fn new(source: &str, fields: &Fields, strict: bool) -> Result<Self> {
        if source.len() > MAX_BYTES {
            return Err(format!("`template` is longer than {MAX_BYTES} bytes").into());
        }
        let program = Program::compile(source).map_err(|error| format!("`template` is invalid: {error}"))?;

        let mut names = HashSet::new();
        if let Some(repeated) = fields.iter().find(|field| !names.insert(field.name())) {
            return Err(format!("`vars` has more than one field `{}`", repeated.name()).into());
        }
        let mut used = Vec::new();
        for (name, certain) in variables(source) {
            if let Some((position, field)) = fields.find(&name) {
                let checked = values::reader(&new_empty_array(field.data_type())).map(drop);
                checked.map_err(|problem| format!("the field `{name}` of `vars` is unsupported: {problem}"))?;
                used.push(position);
            } else if certain && !program.is_global(&name) {
                return Err(format!("`template` uses `{name}`, which is not a field of `vars`").into());
            }
        }
        Ok(Self { program, used, strict })
    }

    fn render(&self, vars: &StructArray) -> Result<StringArray> {
        let variable = |at: &usize| Ok((Value::from(vars.fields()[*at].name()), values::reader(vars.column(*at))?));
        let variables: Vec<_> = self.used.iter().map(variable).collect::<Result<_>>()?;
        let required = self.used.iter().filter(|_| self.strict).filter_map(|at| vars.column(*at).logical_nulls());
        let required: Vec<_> = required.chain(vars.logical_nulls()).collect();
        let (mut texts, mut text) = (StringBuilder::new(), String::new());
        for row in 0..vars.len() {
            if required.iter().any(|nulls| nulls.is_null(row)) {
                texts.append_null();
            } else {
                let context = Value::from_pairs(variables.iter().map(|(name, read)| (name.clone(), read(row))));
                text.clear();
                self.program.render(context, &mut text)?;
                texts.append_value(&text);
            }
        }
        Ok(texts.finish())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use firesteel_plugin::arrow_array::types::Int32Type;
    use firesteel_plugin::arrow_array::{ArrayRef, BinaryArray, Float32Array, ListArray, NullArray};

    use super::*;

    fn render(source: &str, strict: bool) -> std::result::Result<Option<String>, String> {
        let fields: [(&str, ArrayRef); 5] = [
            ("text", Arc::new(StringArray::from(vec![" <b> "]))),
            ("none_here", Arc::new(NullArray::new(1))),
            ("float", Arc::new(Float32Array::from(vec![0.1]))),
            ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None])]))),
            ("bytes", Arc::new(BinaryArray::from(vec![&b"x"[..]]))),
        ];
        let vars = StructArray::try_from(fields.to_vec()).unwrap();
        let texts = limits::on_large_stack(|| Renderer::new(source, vars.fields(), strict)?.render(&vars));
        Ok(texts.map_err(|error| error.to_string())?.iter().next().flatten().map(str::to_owned))
    }

    #[test]
    fn templates_render() {
        let cases = [
            ("{{ text }}|{{ float }}|{{ list }}|{{ list[5] }}|{{ list[1].a }}", " <b> |0.1|[1, None]||"),
            (
                "{% set n = namespace(sum=0) %}{% for x in [[1, 2], 3] recursive %}{% if x is sequence %}{{ loop(x) }}\
                 {% else %}{% set n.sum = n.sum + x %}{{ x * 2 or 0 }}{% endif %}{% else %}-{% endfor %}={{ n.sum }}",
                "246=6",
            ),
            ("{% set all | upper %}a{{ list[9] | default('b') }}{% endset %}{{ all }}", "AB"),
            ("a\r\nb\n\n", "a\r\nb\n"),
            ("{% set text = text | trim %}{{ text }}", "<b>"),
            ("{% with text = text | trim, n = 1 %}{{ text }}{{ n }}{% endwith %}", "<b>1"),
            (
                "{% with a = 1, (b, c) = (2, 3) %}{{ a + c }}{% endwith %}{% with d = 1, e = 2 %}{{ e }}{% endwith %}",
                "42",
            ),
            ("{% for list in list %}{{ list }}{% endfor %}", "1None"),
            (
                "{% for none_here in range(3) %}{{ none_here }}{% if loop.index == 2 %}{% break %}{% endif %}{% endfor %}",
                "01",
            ),
            ("{% macro m(x) %}[{{ x }}]{% endmacro %}{{ m(list | tojson) }}", "[[1, null]]"),
        ];
        for (source, expected) in cases {
            assert_eq!(render(source, true), Ok(Some(expected.to_owned())), "{source}");
        }
    }

    #[test]
    fn a_null_field_is_null_or_none() {
        let source = "{% if none_here %}a{% endif %}{% for x in none_here %}b{% endfor %}{{ none_here }}";
        assert_eq!((render(source, true), render(source, false)), (Ok(None), Ok(Some("None".to_owned()))));
    }

    #[test]
    fn bad_and_runaway_templates_are_errors() {
        let grow = |step: &str, end: &str| {
            let start = "{% set n = namespace(x='a') %}{% for i in range(99999) %}";
            format!("{start}{{% set n.x = {step} %}}{{% endfor %}}{end}")
        };
        let cases = [
            ("{{ text", "`template` is invalid"),
            ("{% include 'a' %}", "`template` is invalid"),
            ("{{ Text }}", "`Text`, which is not a field"),
            ("{{ bytes }}", "binary values"),
            ("{{ list[5].a }}", "undefined"),
            ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "fuel"),
            ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion"),
            (&grow("n.x ~ n.x", ""), "fuel"),
            (&grow("[n.x, n.x] if i < 60 else n.x", "{{ n.x }}"), "fuel"),
            (&grow("[n.x]", ""), "levels deep"),
            (&grow("n", "{{ n }}"), "namespace"),
            (&grow("dict(a=n)", "{{ n }}"), "namespace"),
            ("{{ ['x' * 1000000] * 100000 }}", "fuel"),
            (&format!("{{% set a = 1 %}}{}{{{{ a }}}}", "{% set a = [a, a] %}".repeat(60)), "fuel"),
        ];
        for (source, expected) in cases {
            let problem = render(source, true).unwrap_err();
            assert!(problem.contains(expected), "{source}: {problem}");
        }
    }
}
