//! What a server is given at boot, read as the server itself would.

use base64::prelude::{BASE64_STANDARD, Engine};
use nodeup_bundle::{Sealed, Ticket};
use serde_json::Value;

use super::{World, text};

impl World {
    /// That of the one server in this slot.
    #[track_caller]
    pub fn bundle(&self, slot: &str) -> Value {
        let mut servers = self.api.list("compute", "/servers/detail");
        servers.retain(|it| {
            it["metadata"]["kopstack"].as_str().is_some_and(|it| it.ends_with(&format!(" {slot}")))
        });
        assert_eq!(servers.len(), 1, "servers in {slot}: {servers:#?}");
        self.bundle_of(&servers[0])
    }

    #[track_caller]
    pub fn bundle_of(&self, server: &Value) -> Value {
        let ticket = self.ticket(server);
        let url = ticket.bundle_url.split('?').next().unwrap();
        let path = url.split_once(self.api.project_id()).unwrap().1;
        let bundle = ticket.bundle_key.open(Sealed::BUNDLE, &self.api.download(path)).unwrap();
        nodeup_bundle::decode(&bundle).unwrap()
    }

    fn ticket(&self, server: &Value) -> Ticket {
        let path = format!("/servers/{}", text(&server["id"]));
        let shown = match self.is_real() {
            true => World::lab_admin().get("compute", &path),
            false => self.api.get("compute", &path),
        };
        let decode = |text: &str| String::from_utf8(BASE64_STANDARD.decode(text).unwrap()).unwrap();
        let mut script = decode(text(&shown["OS-EXT-SRV-ATTR:user_data"]));
        if let Some((_, last_part)) = script.rsplit_once("base64\n\n") {
            script = decode(&last_part.split("--").next().unwrap().replace('\n', ""));
        }
        let line = script.lines().find_map(|line| line.strip_prefix("TICKET=")).unwrap();
        nodeup_bundle::decode(shell_words::split(line).unwrap()[0].as_bytes()).unwrap()
    }
}
