//! Command lines for the system's `ssh`.

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::Path;
use std::process::Command;

pub struct Host<'a> {
    pub server_id: &'a str,
    pub address: IpAddr,
    /// Absent: as ssh is configured.
    pub user: Option<&'a str>,
    pub private_key: Option<&'a Path>,
}

impl Host<'_> {
    /// They end with the address, so further options come before them.
    pub fn arguments(&self) -> Vec<OsString> {
        // Addresses are recycled, so a host key is remembered by the server's id. The first is
        // taken on trust, since nothing else knows it.
        let alias = format!("-oHostKeyAlias=kopstack-{}", self.server_id);
        let options = ["-oStrictHostKeyChecking=accept-new", "-oCheckHostIP=no"];
        // Clusters have the same private addresses, so a shared connection could lead to another's
        // server. It would also keep a forwarding, and outlive us.
        let options =
            options.into_iter().chain([&alias, "-oControlPath=none", "-oConnectTimeout=10"]);
        let mut words = Vec::from_iter(options.map(OsString::from));
        words.extend(self.user.into_iter().flat_map(|user| ["-l".into(), user.into()]));
        words.extend(self.private_key.into_iter().flat_map(|key| ["-i".into(), key.into()]));
        words.extend(["--".into(), self.address.to_string().into()]);
        words
    }

    /// Logs in, with `options` for each hop. `-J` would not pass them or the key on to the bastion.
    pub fn command(&self, bastion: Option<&Host<'_>>, options: &[&str]) -> Command {
        let mut ssh = Command::new("ssh");
        ssh.args(options);
        if let Some(bastion) = bastion {
            let own = bastion.arguments().into_iter().map(|it| it.to_string_lossy().into_owned());
            let hop = shell_words::join(options.iter().map(ToString::to_string).chain(own));
            ssh.arg(format!("-oProxyCommand=ssh -W '[%h]:%p' {}", hop.replace('%', "%%")));
        }
        ssh.args(self.arguments());
        ssh
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_a_path_for_the_bastion() {
        let private_key = Some(Path::new("/k/it's 100%"));
        let host = |address: [u8; 4]| Host {
            server_id: "id",
            address: address.into(),
            user: Some("me"),
            private_key,
        };
        let command = host([10, 0, 0, 5]).command(Some(&host([192, 0, 2, 9])), &[]);
        let hop = command.get_args().next().unwrap().to_str().unwrap().replace("%%", "%");
        let words = shell_words::split(&hop).unwrap();
        assert!(
            words.ends_with(
                &["-l", "me", "-i", "/k/it's 100%", "--", "192.0.2.9"].map(String::from)
            )
        );
        assert_eq!(command.get_args().last().unwrap(), "10.0.0.5");
    }
}
