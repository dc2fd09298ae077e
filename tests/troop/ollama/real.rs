//! A real Ollama and a real model, from an empty home.
//!
//! Installing and importing take minutes, so one test does it once and then runs every check.

use std::fs;
use std::time::Instant;

use serde_json::{Value, json};

use crate::kit::server::dead_url;
use crate::kit::{Rig, assert_has, assert_lacks};

const REPO: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
/// The starts of the names of variables that downloads may need.
const PASSED_ON: [&str; 9] = [
    "HF_",
    "SSL_",
    "CURL_CA",
    "REQUESTS_CA",
    "CONDA_",
    "MAMBA_",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
];

/// ChatML with tool calls, since the import's own template has none. Ollama takes the first text
/// under `if .ToolCalls` for the mark of a call.
const TEMPLATE_WITH_TOOLS: &str = r#"<|im_start|>system
{{ .System }}{{ if .Tools }}

Tools:
{{ range .Tools }}{{ . }}
{{ end }}Call one like this: <tool_call>{"name": NAME, "arguments": {...}}</tool_call>{{ end }}<|im_end|>
{{ range .Messages }}{{ if eq .Role "user" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ else if eq .Role "tool" }}<|im_start|>user
<tool_response>{{ .Content }}</tool_response><|im_end|>
{{ else if eq .Role "assistant" }}<|im_start|>assistant
{{ .Content }}{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}</tool_call>{{ end }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"#;

/// A server that `troop setup` installed and started. Dropping it stops the server.
struct Real {
    rig: Rig,
    url: String,
    model: String,
}

#[test]
#[ignore = "needs micromamba, conda-forge and Hugging Face"]
fn from_an_empty_home_to_a_finished_task() {
    let real = Real::set_up();
    let checks: [fn(&Real); _] = [
        the_import_is_complete_and_tidy,
        the_agent_finishes_a_file_task,
        a_fact_from_one_session_is_used_in_the_next,
        |real| crate::goal::real::reaches_verified(&real.rig),
        each_compatible_endpoint_carries_a_call,
    ];
    for (number, check) in checks.into_iter().enumerate() {
        let started = Instant::now();
        check(&real);
        println!("check {number} took {:.0?}", started.elapsed());
    }
}

fn the_import_is_complete_and_tidy(Real { rig, url, model }: &Real) {
    let listed = rig.run(&["model", "list", "--json"]).ok().json();
    let [only] = listed.as_array().unwrap().as_slice() else { panic!("{listed}") };
    assert_eq!((&only["name"], &only["default"]), (&Value::from(model.as_str()), &true.into()));
    assert_eq!(only["window"], 8192);
    assert_has(&rig.run(&["doctor"]).ok().stdout, url);

    let blobs = fs::read_dir(rig.home.join(".ollama/models/blobs")).unwrap();
    let stored: u64 = blobs.map(|blob| blob.unwrap().metadata().unwrap().len()).sum();
    assert!(stored < only["bytes"].as_u64().unwrap() + 10_000_000, "{stored} bytes are stored");
}

fn the_agent_finishes_a_file_task(Real { rig, .. }: &Real) {
    let task = "Create the file hello.txt containing: Hello from troop";
    let run = rig.run(&["--print", task, "--max-steps", "6", "--timeout", "8m"]).ok();
    println!("{}{}", run.stderr, run.stdout);
    assert_has(&rig.read("hello.txt"), "Hello from troop");
}

fn a_fact_from_one_session_is_used_in_the_next(Real { rig, .. }: &Real) {
    let fact = json!({"action": "submit", "content": "The release manager is Priya Raman."});
    rig.tool("knowledge", &fact, &[]).ok();
    let run = rig
        .run(&["--print", "Who is the release manager?", "--max-steps", "6", "--timeout", "8m"])
        .ok();
    println!("{}{}", run.stderr, run.stdout);
    assert_has(&run.stdout, "Priya");
}

fn each_compatible_endpoint_carries_a_call(Real { rig, url, model }: &Real) {
    let request = json!({"model": "with-tools", "from": model, "template": TEMPLATE_WITH_TOOLS, "stream": false});
    let curl = rig
        .program("curl", &["-sS", "-d", &request.to_string(), &format!("{url}/api/create")])
        .spawn();
    assert_has(&crate::kit::Run::of(curl.unwrap()).ok().stdout, "success");

    for kind in ["openai", "responses", "anthropic"] {
        let rig = Rig::new().with_env("TROOP_MODEL", "with-tools");
        let settings = "small = true\ntemperature = 0.0\nmax_output = 200";
        rig.configure(&format!("[providers.x]\nkind = '{kind}'\nurl = '{url}'\n{settings}"));
        let task = "Save the word hello in hello.txt";
        let run = rig.run(&["-p", task, "--provider", "x", "--output", "json", "--max-steps", "6"]);
        println!("{kind}: {}{}", run.stderr, run.stdout);
        assert!(run.ok().json()["usage"]["input_tokens"].as_u64() > Some(0), "{kind}");
        assert_eq!(rig.read("hello.txt").trim(), "hello", "{kind}");
    }
}

impl Real {
    fn set_up() -> Self {
        let url = dead_url();
        let mut rig = Rig::new()
            .with_env("OLLAMA_HOST", &url)
            .with_env("OLLAMA_NO_CLOUD", "1")
            .with_env("TROOP_MODEL", "")
            .with_env("TROOP_OLLAMA_RELEASE", dead_url());
        let is_passed_on =
            |name: &str| PASSED_ON.iter().any(|it| name.to_uppercase().starts_with(it));
        let variables = std::env::vars().filter(|(name, _)| is_passed_on(name));
        rig.env.extend(variables.map(|(name, value)| (name, value.into())));
        let real = Self { rig, url, model: format!("hf.co/{REPO}") };

        // With only the conda client on the path, no Ollama of the machine's own is found.
        let path = std::env::var_os("PATH").unwrap();
        let mut clients = std::env::split_paths(&path).map(|folder| folder.join("micromamba"));
        let client = clients.find(|file| file.is_file()).expect("micromamba is not installed");
        let bin = real.rig.root.join("bin");
        fs::create_dir(&bin).unwrap();
        std::os::unix::fs::symlink(client, bin.join("micromamba")).unwrap();

        let started = Instant::now();
        let mut setup = real.rig.command(&["setup", "--yes", "--model", &format!("hf:{REPO}")]);
        let run = crate::kit::Run::of(setup.env("PATH", bin).spawn().unwrap()).ok();
        println!("{}setup took {:.0?}", run.stderr, started.elapsed());
        assert_has(&run.stderr, "Install Ollama from conda-forge? yes");
        assert_lacks(&run.stderr, "cannot correct");
        real
    }
}

impl Drop for Real {
    fn drop(&mut self) {
        let folder = self.rig.troop_home.join("data/ollama");
        if std::thread::panicking() {
            for log in ["install.log", "server.log"] {
                let text = fs::read_to_string(folder.join(log)).unwrap_or_default();
                let lines: Vec<_> = text.lines().collect();
                println!("{log}:\n{}", lines[lines.len().saturating_sub(30)..].join("\n"));
            }
        }
        if let Ok(id) = fs::read_to_string(folder.join("server.pid")) {
            let _ = self.rig.program("sh", &["-c", "kill \"$0\"", id.trim()]).status();
        }
    }
}
