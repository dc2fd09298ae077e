//! `kill -9` at seeded points of a goal, each followed by a resume.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use super::*;
use crate::kit::Request;

const KILLS: usize = 50;
const STEPS: usize = 6;

/// Goes by the conversation alone, as a real model would. Two steps make a round, and it repeats
/// a step only if it is told that the step was cut off and the file lacks its mark.
fn model(rig: &Rig) -> impl FnMut(&Request) -> Say + Send + use<> {
    let log = rig.workspace.join("steps");
    move |request| {
        let messages = request.json()["messages"].take();
        let texts: Vec<_> = messages
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["content"].as_str().unwrap_or(""))
            .collect();
        let confirmed =
            texts.iter().filter_map(|text| text.strip_prefix("did ")?.trim().parse().ok());
        let mut finished: usize = confirmed.max().unwrap_or(0);
        let last_result =
            texts.iter().rfind(|text| text.starts_with("did ") || text.starts_with("Interrupted"));
        if last_result.is_some_and(|text| text.starts_with("Interrupted")) {
            finished = finished.max(std::fs::read_to_string(&log).unwrap().lines().count());
        }
        let rounds = 1 + texts.iter().filter(|text| text.contains("The goal is not met")).count();
        if finished >= (rounds * 2).min(STEPS) {
            return done();
        }
        let step = finished + 1;
        Say::shell(&format!("echo {step} >> steps; echo did {step}"))
    }
}

#[test]
fn fifty_kills_each_end_verified_with_no_step_repeated() {
    let check =
        format!("n=$(wc -l < steps); echo $n passed, $(({STEPS} - n)) failed; [ $n -ge {STEPS} ]");
    let mut seed = 0x9e37_79b9_u32;
    let mut random = |below: u32| {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (seed >> 16) % below
    };
    let mut kills = 0;
    while kills < KILLS {
        let rig = Rig::new();
        rig.write("steps", "");
        rig.model.script(model(&rig));
        let start = ["goal", "run", "Take the steps", "--check", &check, "--yes"];
        let (mut arguments, kills_before) = (&start[..], kills);
        let report = loop {
            let mut troop = rig.spawn(arguments);
            // A point is a line of the narration, and a moment after it.
            let mut lines = BufReader::new(troop.stderr.take().unwrap()).lines();
            if lines.nth(random(4) as usize).is_some() {
                std::thread::sleep(Duration::from_micros(random(8_000).into()));
                troop.kill().unwrap();
            }
            kills += usize::from(troop.wait().unwrap().code().is_none());
            let goals = rig.run(&["goal", "list", "--json"]).ok().json();
            match goals[0].clone() {
                Value::Null => {}
                goal if goal["state"] == "paused" => arguments = &["goal", "resume", "--yes"],
                goal => break goal,
            }
        };
        assert_eq!(report["state"], "verified", "{report:#}");
        assert_eq!(rig.read("steps"), "1\n2\n3\n4\n5\n6\n");
        assert_eq!(report["spend"]["rounds"], 3, "{report:#}");
        assert_eq!(report["runs"][0]["tests"]["passed"], 0, "the baseline ran again");
        // A kill costs at most the one request whose answer it lost.
        assert!(rig.model.chats().len() <= STEPS + 3 + kills - kills_before);
        rig.run(&["undo"]).ok();
        assert_eq!(rig.read("steps"), "");
    }
}
