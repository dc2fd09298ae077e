//! The OpenAI and Anthropic clients against a real Ollama's compatible endpoints.
//!
//! `TROOP_TEST_OLLAMA` is the server's URL, and `TROOP_TEST_MODEL` a model there with native tools.

use std::env::var;

use crate::kit::Rig;

#[test]
#[ignore = "needs a real Ollama"]
fn each_compatible_endpoint_carries_a_call_and_its_result() {
    check_endpoints(&var("TROOP_TEST_OLLAMA").unwrap(), &var("TROOP_TEST_MODEL").unwrap());
}

pub fn check_endpoints(url: &str, model: &str) {
    for kind in ["openai", "responses", "anthropic"] {
        let rig = Rig::new().with_env("TROOP_MODEL", model);
        let settings = "small = true\ntemperature = 0.0\nmax_output = 200";
        rig.configure(&format!("[providers.x]\nkind = '{kind}'\nurl = '{url}'\n{settings}"));
        let task = "Save the word hello in hello.txt";
        let run = rig.run(&["-p", task, "--provider", "x", "--output", "json", "--max-steps", "4"]);
        let report = run.ok().json();
        assert_eq!(rig.read("hello.txt").trim(), "hello", "{kind}");
        assert!(report["usage"]["input_tokens"].as_u64() > Some(0), "{kind}: {report}");
    }
}
