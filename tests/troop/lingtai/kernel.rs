//! A real LingTai kernel with a scripted model, kept on loopback.

use std::fs::File;
use std::path::Path;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::environment;
use crate::kit::server::{Part, dead_url};
use crate::kit::{Request, Response, Rig, Server, wait_until};
use crate::mail::Running;

/// When the model first sees the text, it calls the tool with the arguments.
pub type Cue = (&'static str, (&'static str, Value));

pub struct Kernel {
    _process: Running,
    model: Server,
}

impl Kernel {
    pub fn start(rig: &Rig, network: &str, name: &str, cues: Vec<Cue>) -> Self {
        let cues = Mutex::new(cues);
        let model = Server::start(move |request| {
            let (mut cues, text) = (cues.lock().unwrap(), request.text());
            let cue = cues.iter().position(|(cue, _)| text.contains(cue));
            reply(request, cue.map(|at| cues.remove(at).1))
        });
        let (dir, venv) = (Path::new(network).join(name), environment("LINGTAI_VENV"));
        let llm = json!({
            "provider": "custom", "api_compat": "openai", "model": "scripted", "api_key": "none",
            "base_url": format!("{}/v1", model.url()),
        });
        let manifest = json!({"agent_name": name, "admin": {}, "llm": llm, "max_rpm": 0});
        let init = json!({"manifest": manifest, "covenant": "", "pad": "", "venv_path": venv});
        rig.write(dir.join("init.json"), init.to_string());

        let program = venv.join("bin/lingtai-agent");
        let mut command = rig.program(program.to_str().unwrap(), &["run", dir.to_str().unwrap()]);
        // It looks online for updates, and a proxy that is not there keeps that on this machine.
        command.envs(["http_proxy", "https_proxy"].map(|name| (name, dead_url())));
        command.env("no_proxy", "127.0.0.1");
        command.stdout(File::create(rig.root.join(format!("{name}.log"))).unwrap());
        command.stderr(std::process::Stdio::inherit());
        Self { _process: Running(command.spawn().unwrap()), model }
    }

    #[track_caller]
    pub fn hears(&self, text: &str) {
        wait_until(&format!("the kernel's model hears {text:?}"), || {
            self.model.requests().iter().any(|request| request.text().contains(text))
        });
    }
}

fn reply(request: &Request, call: Option<(&str, Value)>) -> Response {
    let (message, reason) = match call {
        None => (json!({"role": "assistant", "content": "Done."}), "stop"),
        Some((name, arguments)) => {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            let calls =
                json!([{"index": 0, "id": "call_1", "type": "function", "function": function}]);
            (json!({"role": "assistant", "content": null, "tool_calls": calls}), "tool_calls")
        }
    };
    let completion = |part: &str| {
        json!({
            "id": "1", "created": 1, "model": "scripted",
            "choices": [{"index": 0, part: message, "finish_reason": reason}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
        })
    };
    if request.json()["stream"] != true {
        return Response::json(200, &completion("message"));
    }
    let events = format!("data: {}\n\ndata: [DONE]\n\n", completion("delta"));
    Response::stream([Part::Bytes(events.into_bytes())]).header("content-type", "text/event-stream")
}
