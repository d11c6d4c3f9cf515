use super::*;
use crate::template::tests::{check, check_errors, go, renderer};

#[test]
fn comparisons_defaults_and_printing() {
    check(
        r#"
        {{eq .count 2 3}} {{gt .count 2.5}} {{ne .name "a"}} {{eq .nothing "a"}} {{le "b" "a"}} => true true true false false
        {{index .group "disk" "gb"}} {{index .group "absent"}} {{index .zones 1}} {{len .name}} => 20 <no value> b 11
        {{default 1 .group.spot}} {{coalesce "" .count}} {{ternary "a" "b" .flag}} {{all 1 0}} {{any 1 0}} => 1 3 a false true
        {{kindOf .count}} {{kindIs "map" .group}} {{typeOf .zones}} {{deepEqual .group (deepCopy .group)}} => float64 true []interface {} true
        {{print 1 2 "a" 3}} {{println "a" 1}}{{urlquery "a b&"}} {{html "<"}} => 1 2a3 a 1↵a+b%26 &lt;
        {{printf "%s-%02d %v %.1f %q %03v %T %%" "a" 7 .big .release .zones 5 ""}} => a-07 1e+06 1.3 ["a" "b" "c"] 005 string %
        {{printf "%[2]s %[1]s" "a" "b"}} => b a
        {{env "SITE"}} {{expandenv "$SITE-${SITE}x$UNSET"}} => north north-northx
        "#,
    );
}

#[test]
fn strings_and_words() {
    check(
        r#"
        {{indent 2 .lines}}|{{nindent 1 "a\n"}}| => a↵↵  b↵|↵ a↵ |
        {{quote .count .nothing "a\"\n"}} {{squote "a"}} {{cat "a" .nothing 1}} => "3" "a\"\n" 'a' a 1
        {{trunc 2 .name}} {{trunc -2 .name}} {{substr 6 99 .name}} {{trimAll "hd" .name}} => he ld world ello worl
        {{replace " " "." .name | trimSuffix ".world" | upper | repeat 2}} {{hasPrefix "he" .name}} => HELLOHELLO true
        {{join "," .mixed}} {{sortAlpha .mixed}} {{(split "." "a.b")._1}} {{splitn "" 2 "abc"}} => b,1,2.5 [1 2.5 b] b map[_0:a _1:bc]
        {{title "a-b c_d"}} {{untitle "AB CD"}} {{swapcase "aB"}} {{initials .name}} => A-B C_d aB cD Ab hw
        {{snakecase "HTTPServer2xx"}} {{kebabcase "Zone4Name"}} {{camelcase "GO_PATH-x"}} => http_server_2xx zone4-name GoPathX
        {{abbrev 5 .name}} {{abbrevboth 5 7 "abcdefghijkl"}} {{wrap 3 "a b cdef g"}} {{wrapWith 2 "/" "abc"}} => he... ...f... a b↵cdef↵g ab/c
        {{randNumeric 4 | regexMatch "^\\d{4}$"}} {{uuidv4}} {{randInt 3 4}} => true abababab-abab-4bab-abab-abababababab 3
        "#,
    );
}

#[test]
fn lists_and_maps() {
    check(
        r#"
        {{first .zones}} {{rest .zones}} {{initial .zones}} {{reverse .zones}} {{prepend .zones 1}} => a [b c] [a b] [c b a] [1 a b c]
        {{concat .zones .mixed | compact | uniq}} {{without .zones "b"}} {{has "a" .zones}} {{has 1 .mixed}} => [a b c 1 2.5] [a c] true false
        {{slice .zones 1}} {{slice .name 0 2}} {{chunk 2 .zones}} {{append list 1}} => [b c] he [[a b] [c]] [1]
        {{$disk := .group.disk}}{{$_ := set $disk "type" "ssd"}}{{$_ := unset $disk "gb"}}{{.group.disk}} => map[type:ssd]
        {{range $g := list .group}}{{$_ := set $g "top" $}}{{$g.top.count}}{{end}} => 3
        {{keys .group}} {{pick .group "size"}} {{omit .group "disk" "size"}} {{pluck "size" .group dict}} => [disk size spot] map[size:2] map[spot:false] [2]
        {{dig "disk" "gb" 0 .group}} {{dig "a" "b" 7 .group}} [{{get .group "a"}}] {{hasKey .group "spot"}} => 20 7 [] true
        {{merge .group (dict "size" 9 "spot" true "disk" (dict "n" 1))}} => map[disk:map[gb:20 n:1] size:2 spot:true]
        {{mergeOverwrite .group (dict "size" 0 "disk" (dict "n" 1))}} => map[disk:map[gb:20 n:1] size:0 spot:false]
        "#,
    );
}

#[test]
fn numbers_and_dates() {
    check(
        r#"
        {{add 1 .count "2"}} {{sub 1 5}} {{mul 2 .big}} {{div 7 2}} {{mod 7 2}} {{max 1 .count}} => 6 -4 2000000 3 1 3
        {{int "010"}} {{int "1.0"}} {{int "x"}} {{int 2.9}} {{atoi "010"}} {{toDecimal "0644"}} => 8 1 0 2 10 420
        {{addf 0.1 0.2}} {{mulf 1.1 1.1}} {{divf 0.3 0.1}} {{ceil .release}} {{round 1.236 2}} => 0.3 1.21 3 2 1.24
        {{until .count}} {{untilStep 9 1 -3}} {{seq 2 -1}}, {{seq 0 2 4}} => [0 1 2] [9 6 3] 2 1 0 -1, 0 2 4
        {{now | date "Mon 2 Jan 2006 03:04:05 PM Z07:00"}} {{now | dateModify "-1.5h" | date "15:04"}} => Thu 4 Mar 2021 03:06:07 PM Z 13:36
        {{toDate "2006-01-02" "1970-01-02" | unixEpoch}} {{now.Year}} {{duration "3700"}} {{durationRound "49h"}} => 86400 2021 1h1m40s 2d
        "#,
    );
}

#[test]
fn encodings_paths_and_patterns() {
    check(
        r#"
        {{toJson .mixed}} {{toJson .big}} {{toJson "<"}} {{toRawJson "<"}} {{(fromJson "{\"a\":1}").a}} => ["b",1,2.5,null] 1000000 "\u003c" "<" 1
        {{toYaml .group.disk}} {{toPrettyJson .group.disk}} => gb: 20 {↵  "gb": 20↵}
        {{b64enc "ab"}} {{b64dec "YWI="}} {{b32enc "ab"}} {{adler32sum "abc"}} => YWI= ab MFRA==== 38600999
        {{list (sha1sum "abc") (sha256sum "abc") (sha512sum "abc") | printf "%.8s"}} => [a9993e36 ba7816bf ddaf35a1]
        {{base "/a/b/"}} {{dir "a/b.c"}} {{ext "a/b.c"}} {{clean "/../a//./b/.."}} => b a .c /a
        {{$url := urlParse "https://u@h:443/a%20b?q#f"}}{{$url.hostname}} {{$url.path}} {{urlJoin $url}} => h /a b https://u@h:443/a%20b?q#f
        {{regexFind "[\\w-.]+" " a-b.c"}} {{regexFindAll "[lo]" .name 3}} {{regexSplit "o" .name 2}} => a-b.c [l l o] [hell  world]
        {{regexReplaceAll "(l+)" .name "<${1}>"}} {{regexReplaceAllLiteral "a" "a" "$1"}} {{regexQuoteMeta "a.b-"}} => he<ll>o wor<l>d $1 a\.b-
        "#,
    );
}

#[test]
fn ranges_of_versions_are_sprigs() {
    for (range, expected) in [
        (">= 1.30, <1.31", "01100"),
        (">1.30", "00010"),
        ("<=1.30", "11100"),
        ("1.30.x", "01100"),
        ("!=1.30", "10010"),
        ("~1.30.1", "00100"),
        ("^1.30", "01110"),
        ("1.29 - 1.30.0 || >=1.31", "11010"),
        (">=1.30-0", "01111"),
    ] {
        let versions = r#"list "1.29.9" "1.30" "v1.30.2" "1.31.0" "1.30.2-rc.1""#;
        check(&format!(
            r#"{{{{range {versions}}}}}{{{{semverCompare "{range}" . | int}}}}{{{{end}}}} => {expected}"#
        ));
    }
    check(r#"{{semver "v1.30"}} {{(semver "v1.30").Minor}} => 1.30.0 30"#);
}

#[test]
fn the_channel_recommends_versions() {
    let newest = renderer(&[]).outside.channel.default_kubernetes().unwrap();
    let upgrade =
        |patch| go(&format!("{{{{{} \"v1.{}.{patch}\"}}}}", kops::UPGRADE_VERSION, newest.minor));
    assert_eq!(go("{{ChannelRecommendedKopsKubernetesVersion}}"), Ok(newest.to_string()));
    assert_eq!(upgrade(0), Ok(newest.to_string()));
    assert_eq!(upgrade(99), Ok(format!("1.{}.99", newest.minor)));
}

#[test]
fn errors_name_the_function_and_no_value() {
    check_errors(
        r#"
        {{genCA "a" 1}} => kopstack does not have Sprig's function `genCA`
        {{toJSON .}} => did you mean `toJson`?
        {{upper}} => `upper` takes 1 argument, and got 0
        {{repeat .password "a"}} => `repeat`: argument 1 is a string, not a whole number
        {{eq .password 1}} => cannot compare a string with a number
        {{b64dec .password}} => `b64dec`
        {{mustFromJson .password}} => `mustFromJson`
        {{semver .password}} => expected a version
        {{div 1 0}} => division by zero
        {{fail "give a zone"}} => give a zone
        {{dateInZone "2006" now "Europe/Oslo"}} => UTC is the only time zone
        {{ChannelRecommendedImage "openstack" "1.30" "amd64"}} => openstack image list
        {{ChannelRecommendedKubernetesUpgradeVersion "1.9.0"}} => another channel with --channel
        "#,
    );
}

#[test]
fn no_function_panics_on_odd_arguments() {
    let outside = &renderer(&[]).outside;
    let samples = || -> [Value; 10] {
        let (list, map) = (Value::list(["a"]), Value::map([("", Value::Nil)]));
        let texts = ["", "é é1É-éé %"].map(Value::from);
        let [empty, text] = texts;
        let [least, small, most] = [i64::MIN, 5, i64::MAX].map(Value::Int);
        [
            Value::Nil,
            Value::Time(outside.now),
            f64::NAN.into(),
            least,
            small,
            most,
            empty,
            text,
            list,
            map,
        ]
    };
    for (names, counts, _) in TABLES.into_iter().flatten() {
        let name = names.split(' ').next().unwrap();
        for count in (0..4).filter(|count| counts.contains(count)) {
            for pick in 0..10usize.pow(count as u32) {
                let samples = samples();
                let digits = (0..count as u32).map(|place| pick / 10usize.pow(place) % 10);
                let _ = call(name, &Vec::from_iter(digits.map(|at| samples[at].clone())), outside);
            }
        }
    }
    let names = Vec::from_iter(all().map(|(name, _)| name).chain(LEFT_OUT.split(' ')));
    assert_eq!(crate::text::distinct(names.clone()), names);
}
