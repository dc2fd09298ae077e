//! `troop serve`.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::Path;
use std::process::ExitCode;

use anyhow::anyhow;

use crate::frontend::console;
use crate::frontend::gateway::{self, Keys};
use crate::platform::service::Service;
use crate::runtime::{ApprovalMode, Settings};

/// A service does not start from the user's shell, so it is given these. None holds a key.
const VARIABLES: [&str; 7] =
    ["PATH", "TZ", "LANG", "OLLAMA_HOST", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"];

#[derive(clap::Args)]
pub struct Args {
    /// The gateway's address [default: 127.0.0.1:7466]
    #[arg(long, value_name = "IP:PORT")]
    listen: Option<SocketAddr>,
    /// Print the gateway's token, and do nothing else
    #[arg(long)]
    token: bool,
    /// With --token: a token that opens only this tenant's own workspace
    #[arg(long, value_name = "NAME", requires = "token")]
    tenant: Option<String>,
    /// Write a systemd or launchd user service that runs this command
    #[arg(long, conflicts_with = "token")]
    install: bool,
}

pub async fn run(args: Args, settings: Settings) -> anyhow::Result<ExitCode> {
    if args.token {
        console::out(&Keys::open(&settings.dirs)?.token(args.tenant.as_deref())?)?;
    } else if args.install {
        let (file, start) = service(args.listen, &settings)?.install()?;
        console::err(format_args!("Wrote {}. Start it with:", file.display()));
        console::out(&start)?;
    } else {
        let address = args.listen.unwrap_or(settings.config.serve.listen);
        gateway::serve(settings, address).await?;
    }
    Ok(ExitCode::SUCCESS)
}

/// This run's options, in a form that means the same in any folder.
fn service(listen: Option<SocketAddr>, settings: &Settings) -> anyhow::Result<Service> {
    let text = |path: &Path| {
        let name = OsString::from(path).into_string();
        name.map_err(|name| anyhow!("{} is not UTF-8, so no service can name it", name.display()))
    };
    let options = &settings.options;
    let flags = [
        ("listen", listen.map(|it| it.to_string())),
        ("provider", options.provider.clone()),
        ("model", options.model.clone()),
        ("network", settings.dirs.network.as_deref().map(text).transpose()?),
        ("sandbox", options.sandbox.map(|it| it.to_string())),
        ("context", options.context.map(|it| it.to_string())),
        ("max-steps", options.max_steps.map(|it| it.to_string())),
        ("timeout", options.timeout.map(|it| format!("{}ms", it.as_millis()))),
    ];
    let grants = options.allow.iter().map(|grant| ("allow", Some(grant.to_string())));
    let flags = flags.into_iter().chain(grants);
    let mut command = vec![text(&std::env::current_exe()?)?, "serve".into()];
    command.extend(["-C".into(), text(settings.workspace())?]);
    command.extend(flags.filter_map(|(name, value)| Some(format!("--{name}={}", value?))));
    command.extend((options.approvals == ApprovalMode::Accept).then(|| "--yes".into()));

    let mut variables: Vec<_> =
        VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?))).collect();
    if let Some(home) = std::env::var_os("TROOP_HOME").filter(|home| !home.is_empty()) {
        variables.push(("TROOP_HOME", text(&std::path::absolute(home)?)?));
    }
    Ok(Service { command, variables })
}
