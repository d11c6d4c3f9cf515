//! Living in a shell: completion, man pages, tracing, pipes and colour.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::manifests::NAME;
use crate::support::{Cluster, World};

/// What bash offers after these words, which are split as bash splits them.
fn offered(world: &World, words: &[&str]) -> Vec<String> {
    let script = r#"source <(kopstack completion bash)
        COMP_WORDS=(kopstack "$@") COMP_CWORD=$#
        read -r function < <(complete -p kopstack | sed 's/.*-F //; s/ .*//')
        $function kopstack "${COMP_WORDS[-1]}"
        printf '%s\n' "${COMPREPLY[@]}""#;
    let kopstack = world.kopstack("").command();
    let folder = Path::new(kopstack.get_program()).parent().unwrap().display();
    let mut bash = Command::new("bash");
    bash.env_clear().envs(kopstack.get_envs().filter_map(|(name, value)| Some((name, value?))));
    bash.env("PATH", format!("{folder}:{}", world.var("PATH"))).current_dir(world.path(""));
    let output = bash.args(["-c", script, "bash"]).args(words).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    let offers = String::from_utf8(output.stdout).unwrap();
    offers.split_whitespace().map(String::from).collect()
}

#[test]
fn completion_knows_verbs_flags_files_clusters_and_groups() {
    let world = World::offline();
    Cluster::small(&world, NAME);
    world.write("plan.json", "");
    let other = format!("//{}", world.path("other").display());
    for (line, expected) in [
        ("toolb", "toolbox"),
        ("update cluster --detail", "--detailed-exitcode"),
        ("update cluster --plan pl", "plan.json"),
        ("update cluster --yes t", NAME),
        ("get clusters t", NAME),
        ("get ig --name = t", NAME),
        ("edit ig --name two.k8s.local w", "workers"),
        ("get ig --name = two.k8s.local c", "control"),
        ("update cluster two.k8s.local --instance-group control,w", "control,workers"),
        (&format!("get clusters --state file : //{} t", world.path("state").display()), NAME),
        (&format!("get clusters --state file : {other} t"), ""),
        ("edit ig w", ""),
    ] {
        assert_eq!(offered(&world, &Vec::from_iter(line.split(' '))).join(" "), expected, "{line}");
    }
    for shell in ["zsh", "fish", "powershell"] {
        world.kopstack("completion").arg(shell).succeeds().prints("KOPSTACK_COMPLETE");
    }
}

#[test]
fn each_command_has_a_man_page() {
    let world = World::offline();
    world.kopstack("toolbox manual man1").succeeds();
    assert!(world.read("man1/kopstack.1").contains(r"kopstack\-update"));
    let page = world.read("man1/kopstack-update-cluster.1");
    assert!(page.contains(r"\-\-save\-plan") && !page.contains("lifecycle"), "{page}");
    world.kopstack("toolbox manual man1/kopstack.1").fails().says("could not write to");
}

#[test]
fn verbose_traces_every_request_with_its_id() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    for line in ["-v update cluster", "update cluster -v 2"] {
        let preview = cluster.kopstack(line).metered().succeeds();
        let traced: Vec<_> = preview.stderr.lines().filter(|it| it.contains(": HTTP ")).collect();
        assert_eq!(traced.len(), preview.requests().len(), "{preview}");
        assert!(traced.iter().all(|line| line.contains(", request ")), "{preview}");
        preview.omits(world.var("OS_PASSWORD")).omits("\u{1b}");
    }
    cluster.kopstack("update cluster -v 0").succeeds().omits("HTTP");
}

#[test]
fn closed_pipes_stop_no_command_and_no_apply() {
    let world = World::sandbox("");
    let cluster = Cluster::small(&world, NAME);
    let lines = ["--help", "completion bash", "toolbox schema", "toolbox graph", "get revisions"];
    for line in lines.into_iter().chain(["update cluster --yes -v"]) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = cluster.kopstack(line).command();
        command.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(0), "{line}");
    }
    cluster.preview().prints("No changes need to be applied");
}

#[test]
fn no_color_holds_for_help_errors_and_diffs() {
    let world = World::offline();
    let cluster = Cluster::small(&world, NAME);
    for line in ["--help", "get ig none", "get revisions --diff"] {
        for (variable, is_coloured) in [("UNRELATED", true), ("NO_COLOR", false)] {
            let command = cluster.kopstack(line).env("TERM", "xterm").env(variable, "1").command();
            let mut terminal = rexpect::session::spawn_command(command, Some(300_000)).unwrap();
            assert_eq!(terminal.exp_eof().unwrap().contains('\u{1b}'), is_coloured, "{line}");
        }
    }
}
