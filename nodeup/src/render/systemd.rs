//! Quoting for unit files, the user's hooks, and the target that starts everything.

use nodeup_bundle::{Bundle, Hook, HookAction};

use super::{File, containerd, kubelet};
use crate::paths;

/// It is not enabled: nodeup starts it once the kernel, /etc/hosts and the volumes are ready.
pub const TARGET: &str = "kopstack.target";

pub fn files(bundle: &Bundle) -> Vec<File> {
    let mut wanted = vec![containerd::UNIT, kubelet::UNIT];
    let mut files = Vec::new();
    for hook in &bundle.hooks {
        if let Some(text) = hook_unit(bundle, hook) {
            wanted.push(&hook.unit);
            files.push(File::unit(&hook.unit, text));
        }
    }
    // Without default dependencies the target does not wait for a hook that never ends.
    let head = "[Unit]\nDescription=Kubernetes node\nDefaultDependencies=no";
    files.push(File::unit(TARGET, format!("{head}\nWants={}\n", wanted.join(" "))));
    files
}

fn hook_unit(bundle: &Bundle, hook: &Hook) -> Option<String> {
    let mut head = String::from("[Unit]\nDescription=Hook %N\n");
    head.extend(hook.requires.iter().map(|unit| format!("Requires={unit}\n")));
    head.extend(hook.before.iter().map(|unit| format!("Before={unit}\n")));
    match &hook.action {
        HookAction::Disable => None,
        HookAction::Unit(text) => Some(text.clone()),
        HookAction::Service(body) => Some(format!("{head}\n[Service]\n{}\n", body.trim_end())),
        HookAction::Container { image, command, environment: variables } => {
            let ctr = ["/usr/bin/env", "ctr", "--namespace=k8s.io"];
            let hosts = format!("--hosts-dir={}", containerd::HOSTS);
            let pull = ctr.into_iter().chain(["images", "pull", &hosts, image]);
            let variables: Vec<_> =
                variables.iter().map(|(k, v)| format!("--env={k}={v}")).collect();
            let run = ctr
                .into_iter()
                .chain(["run", "--rm", "--privileged", "--net-host"])
                .chain(["--mount=type=bind,src=/,dst=/rootfs,options=rbind:rw"])
                .chain(["--mount=type=bind,src=/run/dbus,dst=/var/run/dbus,options=rbind:rw"])
                .chain(["--mount=type=bind,src=/run/systemd,dst=/run/systemd,options=rbind:rw"])
                .chain(variables.iter().map(String::as_str))
                .chain([image.as_str(), hook.unit.as_str()])
                .chain(command.iter().map(String::as_str));
            Some(format!(
                "{head}Requires={runtime}\nAfter={runtime}\n\n[Service]\nType=oneshot\n{}\
                 ExecStartPre={}\nExecStart={}\n",
                environment(bundle),
                exec(pull),
                exec(run),
                runtime = containerd::UNIT,
            ))
        }
    }
}

/// Our programs' directory and the proxy.
pub fn variables(bundle: &Bundle) -> impl Iterator<Item = (String, String)> {
    let path =
        format!("{}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", paths::BIN);
    let proxy = bundle.egress.proxy.iter().flat_map(|proxy| proxy.environment());
    std::iter::once(("PATH".to_owned(), path)).chain(proxy)
}

/// The same as `Environment=` lines.
pub fn environment(bundle: &Bundle) -> String {
    let line = |(name, value)| format!("Environment={}\n", quote(&format!("{name}={value}")));
    variables(bundle).map(line).collect()
}

/// The value of an `ExecStart=` that passes each word on as it is.
pub fn exec(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let words = words.into_iter().map(|word| quote(word.as_ref()).replace('$', "$$"));
    words.collect::<Vec<_>>().join(" \\\n  ")
}

fn quote(word: &str) -> String {
    let escaped = word.chars().map(|character| match character {
        '%' => "%%".to_owned(),
        '"' | '\\' => format!("\\{character}"),
        _ if character.is_ascii_control() => format!("\\x{:02x}", u32::from(character)),
        _ => character.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_word_cannot_expand_split_or_start_a_new_line() {
        let line = super::exec(["a b\"c\\ %h $HOME\nUser=x"]);
        assert_eq!(line, r#""a b\"c\\ %%h $$HOME\x0aUser=x""#);
    }
}
