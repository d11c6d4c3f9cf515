//! What can be done to a server: switching its power, locking it and reading its console.

use serde_json::{Value, json};

use super::server::{SERVER, TASK, require, state};
use crate::sandbox::cloud::{Cloud, Json, Row};
use crate::sandbox::http::{Answer, Fault, Reply, Result};

pub fn require_unlocked(server: &Value) -> Result<()> {
    Fault::conflict(format!("Instance {} is locked", server.id())).when(server["locked"] == true)
}

pub fn act(cloud: &mut Cloud, server: Row, body: &Value) -> Answer {
    let action = body.as_object().and_then(|body| body.keys().next()).map_or("", String::as_str);
    let has_no_host = server["hostId"] == "";
    // The statuses that allow it, its task, and the statuses during and after that task.
    let (from, task, during, to): (&[_], _, _, _) = match action {
        "os-stop" => (&["ACTIVE", "ERROR"], "powering-off", None, "SHUTOFF"),
        "os-start" => (&["SHUTOFF"], "powering-on", None, "ACTIVE"),
        "pause" => (&["ACTIVE"], "pausing", None, "PAUSED"),
        "unpause" => (&["PAUSED"], "unpausing", None, "ACTIVE"),
        "reboot" => match body[action]["type"].text().to_uppercase().as_str() {
            "SOFT" => (&["ACTIVE"], "rebooting", Some("REBOOT"), "ACTIVE"),
            "HARD" => {
                let from = &["ACTIVE", "SHUTOFF", "PAUSED", "ERROR"];
                (from, "rebooting_hard", Some("HARD_REBOOT"), "ACTIVE")
            }
            _ => return Err(Fault::bad("Invalid input for field/attribute type.")),
        },
        "lock" | "unlock" => {
            cloud.set(&SERVER, server.id(), json!({"locked": action == "lock"}));
            return Ok(Reply::empty(202));
        }
        "os-getConsoleOutput" => {
            Fault::conflict(format!("Instance {} is not ready", server.id())).when(has_no_host)?;
            let output = "This server is simulated by the kopstack sandbox. Nothing has booted.\n";
            return Ok(Reply::json(200, json!({"output": output})));
        }
        _ => return Err(Fault::bad(format!("There is no such action: {action}"))),
    };
    require_unlocked(&server)?;
    require(&server, action.trim_start_matches("os-"), from)?;
    Fault::conflict(format!("Instance {} is not ready", server.id())).when(has_no_host)?;
    let status = during.filter(|_| server["status"] == "ACTIVE").unwrap_or(server["status"].text());
    cloud.set(&SERVER, server.id(), json!({TASK: task, "status": status}));
    cloud.later(move |cloud| {
        if cloud.find(&SERVER, server.id()).is_some_and(|server| server[TASK] == task) {
            cloud.set(&SERVER, server.id(), state(to));
        }
    });
    Ok(Reply::empty(202))
}
