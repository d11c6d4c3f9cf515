use serde_json::{Value as Json, json};

use super::*;

const VALUES: &str = "
name: hello world
count: 3
big: 1000000
release: 1.30
flag: yes
nothing:
zones: [a, b, c]
mixed: [b, 1, 2.5, null]
group: {size: 2, disk: {gb: 20}, spot: false}
lines: \"a\\n\\nb\\n\"
password: hunter2
";

fn source(path: &str, text: &str) -> Source {
    Source { path: path.into(), text: text.into() }
}

pub(super) fn renderer(snippets: &[(&str, &str)]) -> Renderer {
    Renderer {
        values: Values::read(&[source("values.yaml", VALUES)], &[], &[]).unwrap(),
        snippets: snippets.iter().map(|(path, text)| source(path, text)).collect(),
        outside: Outside {
            channel: CHANNEL.with(Arc::clone),
            now: "2021-03-04T15:06:07Z".parse().unwrap(),
            environment: [("SITE".into(), "north".into())].into(),
            random: || Ok([0xab; 16]),
        },
        fails_on_missing: true,
        formats_yaml: false,
    }
}

thread_local! {
    static CHANNEL: Arc<Channel> = Channel::stable().unwrap().into();
}

fn render(renderer: &Renderer, path: &str, text: &str) -> Result<String, String> {
    renderer.render(&[source(path, text)]).map_err(|error| error.to_string())
}

pub(super) fn go(text: &str) -> Result<String, String> {
    render(&renderer(&[]), "t.yaml", text)
}

/// Each line is a template, ` => `, and what it renders to.
#[track_caller]
pub(super) fn check(table: &str) {
    for (template, expected) in rows(table) {
        assert_eq!(go(template), Ok(expected.replace('↵', "\n")), "{template}");
    }
}

/// Each line is a template, ` => `, and a part of its error.
#[track_caller]
pub(super) fn check_errors(table: &str) {
    for (template, expected) in rows(table) {
        let error = go(template).expect_err(template);
        assert!(error.starts_with("t.yaml:1: ") && error.contains(expected), "{template}: {error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}

fn rows(table: &str) -> impl Iterator<Item = (&str, &str)> {
    table.trim().lines().map(|line| line.trim().split_once(" => ").unwrap())
}

#[test]
fn values_print_as_in_go() {
    check(
        "{{.count}} {{.big}} {{int .big}} {{.release}} {{.flag}} {{0.00001}} => 3 1e+06 1000000 1.3 true 1e-05
        {{.nothing}} {{.mixed}} => <no value> [b 1 2.5 <nil>]
        {{.group}} => map[disk:map[gb:20] size:2 spot:false]",
    );
}

#[test]
fn blocks_and_variables_work_as_in_go() {
    check(
        r#"
        {{range $key, $_ := .group}}{{$key}},{{end}}{{range .nothing}}x{{else}}none{{end}} => disk,size,spot,none
        {{range $i, $z := .zones}}{{if eq $i 0}}{{continue}}{{else if eq $z "c"}}{{break}}{{end}}{{.}}{{end}} => b
        {{$n := 0}}{{range 3}}{{$n = add $n .}}{{end}}{{if true}}{{$n := 9}}{{end}}{{$n}} => 3
        {{with .nothing}}a{{else with .group.disk}}{{.gb}} {{$.count}}{{end}} => 20 3
        {{define "a"}}[{{$}}]{{end}}{{template "a" 1}}{{block "b" .count}}{{.}}{{end}} => [1]3
        a {{- /* note */ -}} b {{- (.group).size -}} c => ab2c
        {{"}}{{end}}"}} {{/* {{end}} isn't one */}}{{`{{if`}} {{'"'}} => }}{{end}} {{if 34
        {{and 1 0 .absent}} {{or "" "x" .absent}} {{1 | and 2}} => 0 x 1
        "#,
    );
}

#[test]
fn a_missing_value_is_an_error_unless_that_is_turned_off() {
    assert_eq!(
        go("a\n{{ .group.sizes }}").unwrap_err(),
        "t.yaml:2: there is no value `.group.sizes`\n  hint: did you mean `size`?\n  \
         hint: give it with --values or --set, or pass --fail-on-missing=false"
    );
    assert!(go("{{ .nothing.below }}").unwrap_err().contains("no value `.nothing.below`"));
    let lenient = &Renderer { fails_on_missing: false, ..renderer(&[]) };
    assert_eq!(render(lenient, "t", "{{.a.b}} {{.a | default 1}}").unwrap(), "<no value> 1");
    assert_eq!(render(lenient, "t.j2", "[{{ a.b }}]").unwrap(), "[]");
}

#[test]
fn mistakes_name_their_cause_and_no_value() {
    check_errors(
        r#"
        {{ name | default('a', true) }} => a Jinja file's name ends in .j2
        {{ if .flag }}{{ range .zones }}{{ end }} => this `if` has no `end`
        a{{ end }}b => this `end` belongs to no block
        {{ if .flag }}{{ else }}{{ else }}{{ end }} => this `else` belongs to no block
        {{ break }} => outside a `range`
        {{ .password.length }} => `.password.length` looks into a string
        {{ range .password }}{{ end }} => `range` cannot go through a string
        {{ .password .count }} => only a function takes arguments
        {{ if true }}{{ $x := 1 }}{{ end }}{{ $x }} => $x
        {{ include "absent" . }} => pass its folder with --snippets
        {{ include "absent" }} => takes a snippet's name and its values
        "#,
    );
}

#[test]
fn snippets_go_by_file_name_and_errors_show_the_way_to_them() {
    let renderer = &renderer(&[
        ("old/disk", "{{ broken"),
        ("new/disk", "gb: {{ .gb }}\ntype: ssd"),
        ("new/parts", "{{ define \"extra\" }}theirs{{ end }}"),
    ]);
    let text =
        "  {{ include \"disk\" .group.disk | indent 2 }} {{ block \"extra\" . }}ours{{ end }}";
    assert_eq!(render(renderer, "t", text).unwrap(), "  gb: 20\n  type: ssd theirs");
    let error = render(renderer, "t", "\n\n{{ include \"disk\" . }}").unwrap_err();
    assert!(error.starts_with("new/disk:1: there is no value `.gb`\n  called at t:3\n"), "{error}");
}

#[test]
fn endless_and_huge_templates_end_in_an_error() {
    check_errors(
        r#"
        {{define "a"}}{{template "a" .}}{{end}}{{template "a" .}} => calls itself without end
        {{define "a"}}{{print (print (include "a" .))}}{{end}}{{include "a" .}} => calls itself without end
        {{$_ := set . "self" .}}{{toJson .}} => a value holds itself
        {{$_ := set . "self" .}}{{merge . .}} => a value holds itself
        {{$l := list}}{{range 50000}}{{$l = list $l}}{{end}}{{$l}} => levels deep
        {{$l := list}}{{range 60}}{{$l = list $l $l}}{{end}}{{$l}} => more than 500000 items
        {{$s := "x"}}{{range 60}}{{$s = print $s $s}}{{end}} => exceed 16 MiB
        {{$s := repeat 8000000 "x"}}{{range 1000}}{{$_ := trim $s}}{{end}} => too much work
        {{range 9000000000}}{{end}} => more than 500000 items
        {{until 9000000000}} => more than 500000 items
        {{repeat 9000000000 "x"}} => exceed 16 MiB
        {{indent 9000000000 .lines}} => exceed 16 MiB
        {{printf "%.65535e" 1.5}} => above 9999
        "#,
    );
    assert!(go(&format!("{{{{ {}1{} }}}}", "(".repeat(9999), ")".repeat(9999))).is_err());
    assert!(go(&format!("{{{{if 0}}}}{}{{{{end}}}}", "{{else if 0}}".repeat(9999))).is_err());
}

#[test]
fn damaged_input_causes_no_panic() {
    let templates = [
        r#"{{- range $i, $z := .zones }}{{ if eq $i 0x1 'é' }}{{ $z | quote }}{{ else }}{{ break }}{{ end }}{{ end -}}"#,
        r#"{{ define "a" }}{{/* é */}}{{ printf "%-5.2f\u00e9\x41%[1]v" 1.5e3 `é` }}{{ end }}{{ include "a" (.group).disk }}"#,
    ];
    let renderer = &Renderer { formats_yaml: true, ..renderer(&[]) };
    crate::fuzz::parser(1000, &templates, |text| drop(render(renderer, "t", text)));
    for text in templates {
        text.char_indices().for_each(|(end, _)| drop(render(renderer, "t", &text[..end])));
    }
    crate::fuzz::parser(500, &[r"a.b=1,c={x,y},c[2][0].d=\,é"], |line| drop(set(line)));
}

fn set(line: &str) -> Result<Json> {
    Ok(Values::read(&[], &[line.into()], &[])?.for_jinja().clone().into())
}

#[test]
fn set_reads_helms_syntax() {
    for (line, expected) in [
        ("a=1,b.c=TRUE,d=null,e=", json!({"a": 1, "b": {"c": true}, "d": null, "e": ""})),
        ("a=1.30,b=007,c=-4,d=x=y", json!({"a": "1.30", "b": "007", "c": -4, "d": "x=y"})),
        (r"a\.b=c\,d", json!({"a.b": "c,d"})),
        ("a={x,2},a[3]=y,a[0].b=1", json!({"a": [{"b": 1}, 2, null, "y"]})),
    ] {
        assert_eq!(set(line).unwrap(), expected);
    }
    for (line, problem) in [
        ("password=hunter,hunter", "assignment 2 lacks its `=`"),
        ("a={hunter", "without its `}`"),
        ("a[70000]=1", "an index from 0 to 65536"),
        ("a=1,a.b=2", "not a map"),
        (&("a.".repeat(99) + "a=1"), "too deeply"),
    ] {
        let error = set(line).unwrap_err().to_string();
        assert!(error.contains(problem) && !error.contains("hunter"), "{error}");
    }
}

#[test]
fn files_merge_by_map_and_flags_come_last() {
    let files = ["a: {b: 1, c: [1, 2], d: 1}", "", "a: {c: [3], d: null, e: 0, e: 1}"];
    let (sets, strings) = (["a.f=1000000,a.g=1".into()], ["a.g=007".into()]);
    let values = Values::read(&files.map(|text| source("v", text)), &sets, &strings).unwrap();
    assert_eq!(values.printed("a").unwrap(), "map[b:1 c:[3] d:<nil> e:1 f:1000000 g:007]");
    assert_eq!(values.printed("absent").unwrap(), "null");
    let error = Values::read(&[source("v", "\n- a")], &[], &[]).err().unwrap();
    assert_eq!(error.cause(), "could not read v: line 2: expected a map");
}

#[test]
fn templates_are_joined_into_one_stream() {
    let templates = ["a: 1", "", "{{ $_ := set . \"b\" 2 }}", "b: {{ .b }}\n", "c: 3\n"];
    let stream = renderer(&[]).render(&templates.map(|text| source("t", text))).unwrap();
    assert_eq!(stream, "a: 1\n---\nb: 2\n---\nc: 3\n");
}

#[test]
fn formatting_splits_where_kops_does_but_not_within_a_block_of_text() {
    let renderer = &Renderer { formats_yaml: true, ..renderer(&[]) };
    let block = "a: |\n  -----END X-----\n  ---\n  b: 1\n";
    for (text, expected) in [
        ("---\nb:   {{ .big }} # note\na: [x]\n---\n\n---\n{}\n", "a:\n- x\nb: 1000000\n"),
        ("a: x---\nb: 2\r\n---\r\nc: 3", "a: x\n---\nb: 2\n---\nc: 3\n"),
        ("a: 1\n  ---\na: 2\n", "a: 1\n---\na: 2\n"),
        (block, block),
    ] {
        assert_eq!(render(renderer, "t", text).unwrap(), expected);
    }
    let error = render(renderer, "t", "a: 1\n---\nb: 1\nc: d: e\n").unwrap_err();
    assert!(error.starts_with("t does not render to YAML documents\n  line 4: "), "{error}");
}

#[test]
fn jinja_gets_the_values_as_written_with_snippets_and_the_channel() {
    let renderer =
        &renderer(&[("s/zone.j2", "- {{ zone }}\n"), ("s/loop.j2", "{% include 'loop.j2' %}")]);
    let jinja = |text| render(renderer, "t.yaml.j2", text);
    let text = "{{ release }} {{ big }} {{ flag }}\n{% for zone in zones[:2] %}\n{% include 'zone.j2' %}\n{% endfor %}\n";
    assert_eq!(jinja(text).unwrap().to_lowercase(), "1.30 1000000 true\n- a\n- b\n");
    let filtered = jinja("{{ '<' | b64encode }} {{ zones | to_json }} {{ group.disk | to_yaml }}");
    assert_eq!(filtered.unwrap(), "PA== [\"a\",\"b\",\"c\"] gb: 20\n");
    let methods = "{% for key, gb in group.disk.items() %}{{ key }}={{ gb }}{% endfor %} \
        {{ group.keys() | join(',') }} {{ group.get('absent', 7) }} \
        {{ ('{\"a\": 1}' | from_json).values() | to_nice_yaml(indent=2) }}";
    assert_eq!(jinja(methods).unwrap(), "gb=20 disk,size,spot 7 - 1\n");
    let version = "{{ ChannelRecommendedKopsKubernetesVersion() }}";
    assert_eq!(jinja(version), go(&version.replace("()", "")));
    for (text, start) in [
        ("\n{% include 'zone.j2' %}", "s/zone.j2:1: undefined value"),
        ("\n{% if %}", "t.yaml.j2:2: syntax error"),
        ("{{ release | indent(99999999999) }}", "t.yaml.j2:1: engine ran out of fuel"),
        ("{% include 'loop.j2' %}", "s/loop.j2:1: invalid operation: recursion limit"),
        (
            "{{ ChannelRecommendedImage('openstack') }}",
            "t.yaml.j2:1: invalid operation: no channel",
        ),
    ] {
        let error = jinja(text).unwrap_err();
        assert!(error.starts_with(start) && !error.contains("hunter2"), "{error}");
    }
}
