use super::*;

/// The outputs, separated by spaces.
fn jq(json: &str, filter: &str) -> std::result::Result<String, String> {
    let (filter, mut outputs) = (compile::compile(filter)?, Outputs::default());
    limits::on_large_stack(|| outputs.run(&filter, json))?;
    Ok(outputs.iter().collect::<Vec<_>>().join(" "))
}

#[test]
fn filters_give_what_jq_gives() {
    let cases = [
        (r#"{"b":1,"a":2,"b":3}"#, ".", r#"{"b":3,"a":2}"#),
        (r#"{"a":1,"b":2,"c":3}"#, "del(.a)", r#"{"b":2,"c":3}"#),
        ("{}", ".a.b = 1 | del(.x.y) | .a", r#"{"b":1}"#),
        ("{}", ".a.b, .a[0], .a[1:]", "null null null"),
        ("[123456789012345678901234567890,1.5]", ".[0] + 1, .[1]", "123456789012345678901234567891 1.5"),
        ("4", "./2, nan, [infinite], 1e999, (nan | tojson)", r#"2.0 null [null] null "null""#),
        (r#""é\u0001\n\"""#, "., length", r#""é\u0001\n\"" 4"#),
        ("[[1,2],[3]]", "[..] | length", "6"),
        ("[[1,2],[3]]", "walk(if type == \"number\" then . + 1 end)", "[[2,3],[4]]"),
        ("[1,2,3]", ".[1] += 5 | .[2:] = [0,0] | del(.[0])", "[7,0,0]"),
        ("[1,2]", "try (.[0] |= error(\"no\")) catch .", r#""no""#),
        ("[1,2,1]", "indices(1), index([2,1]), has(2), has(3), (sort | bsearch(2))", "[0,2] 1 true false 2"),
        (
            r#""añb,c""#,
            r#"index(","), split(","), test("ñ"), sub("b"; "x"), @base64"#,
            r#"3 ["añb","c"] true "añx,c" "YcOxYixj""#,
        ),
        (r#"["1","{\"a\":-2}"]"#, "(.[0] | tonumber), (.[1] | fromjson | .a | length)", "1 2"),
        (
            r#"{"a":"foobar"}"#,
            r#"contains({a: "oob"}), with_entries(.key += "x"), (debug | stderr | keys)"#,
            r#"true {"ax":"foobar"} ["a"]"#,
        ),
        ("1", "def f: . + 1; def g(f): f | f; def f(g): g(g); f(f)", "3"),
        ("1", "def f(f): f; def g: def g(x): x; g(2); f(g)", "2"),
        ("0", "until(. == 100000; . + 1), ([range(100000)] | add)", "100000 4999950000"),
        ("86400", "todate", r#""1970-01-02T00:00:00Z""#),
    ];
    for (json, filter, expected) in cases {
        assert_eq!(jq(json, filter).as_deref(), Ok(expected), "{filter}");
    }
}

#[test]
fn skipping_members_changes_no_outcome() {
    let documents = [
        r#"{"a":{"a":1,"b":{"a":[2],"k":0},"k":"b"},"b":[{"a":3,"b":4}],"k":"a","\u0061b":5,"k":"b"}"#,
        r#"{"a":1,"z":1e999}"#,
        r#"[{"a":1,"b":2}]"#,
    ];
    let atoms =
        [".a", ".a.b", ".a.b.a[0]", ".b[].a", ".ab", ".[.k]", ".a[.k]", ".k?", "{a}", "1", "\"a\"", "keys", "."];
    let forms =
        ["X | Y", "X, Y", "[X] + [Y]", "{(X): (Y)}", "X as $x | [$x, Y]", "X // Y", "X == Y", "(X)[Y]", "X = Y"];
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..300 {
        let mut filter = atoms[random.usize(..atoms.len())].to_owned();
        for _ in 0..random.usize(..3) {
            let form = forms[random.usize(..forms.len())];
            filter = form.replace('X', &format!("({filter})")).replace('Y', atoms[random.usize(..atoms.len())]);
        }
        for json in documents {
            assert_eq!(jq(json, &filter), jq(json, &format!(". | {filter}")), "{filter} {json}");
        }
    }
}

#[test]
fn bad_filters_do_not_compile() {
    let deep_pattern = format!(". as {}$a{} | 1", "[".repeat(200), "]".repeat(200));
    let mut cases = vec![
        (".[", "expected closing bracket at the end"),
        (".a | | .b", "at `| .b`"),
        ("nope(1)", "`nope/1` is not defined"),
        ("def f: f; 1", "`f` is recursive"),
        ("def f: def g: [{a: \"\\(.[f])\"}]; g; 1", "`f` is recursive"),
        ("def f($x): . as {(f(1)): $y} | 1; 1", "`f` is recursive"),
        ("include \"a\"; .", "modules"),
        ("import \"a\" as $a; .", "modules"),
        ("halt(1)", "not available"),
        (&deep_pattern, "levels deep"),
    ];
    cases.extend(builtins::FORBIDDEN.map(|name| (name, "not available")));
    for (filter, expected) in cases {
        let problem = compile::compile(filter).err().unwrap();
        assert!(problem.contains(expected), "{filter}: {problem}");
    }
    assert!(compile::compile(&"(".repeat(60_000)).is_err());
}

#[test]
fn runaway_filters_are_errors() {
    let cases = [
        ("range(1000001)", "outputs"),
        ("reduce range(1000000) as $i (1; [.])", "levels deep"),
        ("reduce range(1000000) as $i ({}; .a = .)", "levels deep"),
        ("reduce range(1000000) as $i ([1]; .[0] = .)", "levels deep"),
        ("try (\"x\" * 1000000000000) catch 1", "memory"),
        ("reduce range(99) as $i (\"x\"; . + .)", "memory"),
        ("\"x\" * 1000000 | [repeat(. + \"y\")]", "memory"),
        ("\"x\" * 10000000 | split(\"\")", "memory"),
        ("[1, 2] | sort_by(repeat(\"x\" * 1000000))", "memory"),
        ("reduce range(60) as $i (1; [., .]) | . - 1", "cannot calculate [[[["),
        ("setpath([range(200000) | \"a\"]; 1)", "deep"),
        ("\"[\" * 100000 | fromjson", "cannot parse"),
    ];
    for (filter, expected) in cases {
        let problem = jq("null", filter).unwrap_err();
        assert!(problem.contains(expected), "{filter}: {problem}");
    }
}
