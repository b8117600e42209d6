//! jq filters, run by jaq.

mod builtins;
mod compile;
mod demand;
mod value;

use firesteel_plugin::arrow_array::builder::StringBuilder;
use firesteel_plugin::{Bound, Call, Function, Parameter, Result, task_is_alive};
use jaq_core::{Ctx, Vars};

use self::builtins::Data;
use self::compile::Program;
use self::value::{Value, excerpt};
use crate::{json, limits, results};

const PARAMETERS: &[Parameter] = &[json::JSON, Parameter::constant("filter", "STRING")];

pub const FUNCTIONS: &[Function] = &[
    Function::new(
        "jq",
        "The outputs of a jq filter, each as JSON text, or NULL if there are none.",
        PARAMETERS,
        |call| bind(call, false),
    ),
    Function::new("try_jq", "As jq, but NULL for a row on which the filter fails.", PARAMETERS, |call| {
        bind(call, true)
    }),
];

const MAX_OUTPUTS: usize = 1_000_000;

/// What a row may hold: a fixed amount, and some more for each byte of its input.
const ROW_BYTES: usize = 256 << 20;
const BYTES_PER_INPUT_BYTE: usize = 16;

fn bind(call: &Call, lenient: bool) -> Result<Bound> {
    let filter =
        compile::compile(call.string("filter")?).map_err(|problem| format!("`filter` is invalid: {problem}"))?;
    Ok(Bound::new(results::list_type::<StringBuilder>()?, move |batch| {
        let (texts, mut outputs) = (batch.strings("json")?, Outputs::default());
        let fill = |json: &str, elements: &mut StringBuilder| match outputs.run(&filter, json) {
            Ok(()) => {
                outputs.iter().for_each(|output| elements.append_value(output));
                Ok(!outputs.ends.is_empty())
            }
            Err(_) if lenient && task_is_alive() => Ok(false),
            Err(problem) => Err(problem.into()),
        };
        limits::on_large_stack(|| results::list_array(texts, fill))
    }))
}

/// The outputs for one row, which are held back until the filter has ended well.
#[derive(Default)]
struct Outputs {
    text: String,
    ends: Vec<usize>,
}

impl Outputs {
    fn run(&mut self, Program { filter, wanted }: &Program, json: &str) -> std::result::Result<(), String> {
        self.text.clear();
        self.ends.clear();
        let Some(input) = Value::parse(json, wanted) else { return Ok(()) };
        limits::within(ROW_BYTES + BYTES_PER_INPUT_BYTE * json.len(), || {
            for output in filter.id.run((Ctx::<Data>::new(&filter.lut, Vars::new([])), input)) {
                // jaq's `unwrap_valr` would end the process on anything but an error.
                let output =
                    output.map_err(|exception| exception.get_err().map_or("the filter halted".into(), excerpt))?;
                if self.ends.len() == MAX_OUTPUTS {
                    return Err(format!("the filter gives more than {MAX_OUTPUTS} outputs for one row"));
                }
                json::write::value(&mut self.text, &output.val);
                self.ends.push(self.text.len());
            }
            Ok(())
        })?
    }

    fn iter(&self) -> impl Iterator<Item = &str> {
        [0].iter().chain(&self.ends).zip(&self.ends).map(|(start, end)| &self.text[*start..*end])
    }
}

#[cfg(test)]
mod tests;
