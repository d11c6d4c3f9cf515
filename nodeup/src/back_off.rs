//! Keeps Kubernetes' own back-off out of a boot. The kubelet and the scheduler double their pause
//! each time that they find no API, up to a random 30 to 60 s, and sit it out when the API is there.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use nodeup_bundle::{API_PORT, Bundle};

use crate::kube::Api;
use crate::{command, configure, join, log, render};

const PAUSE: Duration = Duration::from_millis(500);
/// After a shorter wait, the kubelet's next try comes sooner than a restart would end.
const WORTH_A_RESTART: Duration = Duration::from_secs(10);

/// Once the API is ready, starts the scheduler, and restarts a new kubelet that has waited long.
/// The kubelet was started when the wait `began`.
pub fn cut_short(bundle: &Bundle, began: Instant) -> Result<()> {
    let is_new = !join::is_renewed()?;
    let api = match &bundle.control_plane {
        Some(plane) => Api::new(&bundle.ca, &plane.keys.admin)?,
        None if is_new => {
            let url = format!("https://{}:{API_PORT}", bundle.api_name);
            Api::at(&url, &bundle.ca, &bundle.kubelet.identity)?
        }
        None => return Ok(()),
    };
    let deadline = Instant::now() + join::USUAL_WAIT;
    let is_ready = loop {
        let is_ready = api.check_ready().is_ok();
        if is_ready || Instant::now() > deadline {
            break is_ready;
        }
        thread::sleep(PAUSE);
    };
    if let Some(plane) = &bundle.control_plane {
        let mut pods = render::kubernetes_pods(bundle, plane);
        pods.retain(render::File::is_scheduler);
        configure::write(&pods)?;
    }
    if is_ready && is_new && began.elapsed() > WORTH_A_RESTART {
        log::info("restarting the kubelet, so that it tries the API at once");
        command::run("systemctl", ["try-restart", "--no-block", "kubelet"])?;
    }
    Ok(())
}
