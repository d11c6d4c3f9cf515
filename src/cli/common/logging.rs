//! The lines that `-v` asks for, and warnings from deep inside.

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

pub fn start(verbosity: u32) {
    let level = match verbosity {
        0 => Level::WARN,
        1 => Level::INFO,
        2..8 => Level::DEBUG,
        8.. => Level::TRACE,
    };
    // Only our own lines: a library's trace might carry a token.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .log_internal_errors(false)
        .event_format(Lines);
    tracing_subscriber::registry().with(lines).with(ours).init();
}

/// A warning from deep inside reads like any other. Only debugging lines carry a time.
struct Lines;

impl<S, N> FormatEvent<S, N> for Lines
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> std::fmt::Result {
        let mut line = String::new();
        if *event.metadata().level() == Level::WARN {
            line.push_str("warning: ");
            context.format_fields(Writer::new(&mut line), event)?;
            line.push('\n');
        } else {
            let format = tracing_subscriber::fmt::format().with_target(false);
            format.format_event(context, Writer::new(&mut line), event)?;
        }
        out.write_str(&nodeup_bundle::without_logins(&line))
    }
}
