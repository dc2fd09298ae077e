use crossterm::event::KeyCode;
use serde_json::json;

use super::samples::{
    agent, arrived, hundred_agents, letter, mail, much_mail, network, three_agents, troop, worker,
};
use super::{Bench, lacks, shows};
use crate::frontend::tui::app::Effect;
use crate::frontend::tui::tests::{check, script};
use crate::protocol::{Act, AgentState, Command, EventKind, NetworkCommand, Outcome, WorkerInfo};

fn zoomed(events: impl IntoIterator<Item = EventKind>) -> Bench {
    let mut bench = Bench::new();
    bench.hear(events).keys("/agents\n").draw().sent();
    bench
}

#[track_caller]
fn acts<const N: usize>(bench: &mut Bench, agent: &str, acts: [Act; N]) {
    let command = |act| Command::Network(NetworkCommand::Act { agent: agent.into(), act });
    assert_eq!(bench.draw().sent(), acts.map(command));
}

fn acted(succeeded: bool, text: &str) -> [EventKind; 1] {
    [script::event(
        json!({"type": "acted", "name": "tester", "succeeded": succeeded, "text": text}),
    )]
}

#[test]
fn the_graph_of_three_and_of_a_hundred() {
    check("agents", &mut zoomed([troop(), mail()]));
    let mut bench = zoomed([network(hundred_agents()), much_mail()]);
    check("agents_hundred", &mut bench);
    let screen = bench.resize(250, 70).screen();
    assert_eq!(hundred_agents().iter().find(|agent| !screen.contains(&agent.name)), None);
}

#[test]
fn the_tree_has_workers_and_agents_whose_parents_make_no_sense() {
    let mut agents = Vec::from(three_agents());
    let done = WorkerInfo { outcome: Some(Outcome::Done), ..worker("scout/w1", "Read the law") };
    agents[1].status.workers = vec![done, worker("scout/w2", "Read the guide")];
    let odd = [("egg", "hen"), ("hen", "egg"), ("orphan", "gone")];
    agents.extend(odd.map(|(name, parent)| agent(name, parent, AgentState::Suspended)));
    let mut bench = Bench::new();
    bench.resize(120, 40).hear([network(agents)]);
    shows(&mut bench, &["├─○ scout", "│ ├─✓ w1", "│ ╰─▸ w2", "╰─● tester", "■ orphan", "╰─■ hen"]);
    bench.keys("/agents\n").keys("fw2\n\n");
    assert!(bench.effects.contains(&Effect::Visit("scout/w2".into())));
}

#[test]
fn arrows_reach_each_of_a_hundred_agents_and_keep_it_in_view() {
    let mut bench = zoomed([network(hundred_agents())]);
    let mut seen = std::collections::BTreeSet::new();
    let column = format!("{}{}l", "k".repeat(30), "j".repeat(30));
    for key in format!("l{}{}", "j".repeat(30), column.repeat(5)).chars() {
        let screen = bench.keys(&key.to_string()).screen();
        let (_, chip) =
            screen.split_once('[').unwrap_or_else(|| panic!("no selection in:\n{screen}"));
        seen.insert(chip.split(']').next().unwrap().to_owned());
    }
    assert_eq!(seen.len(), 99, "{seen:?}");
    shows(bench.keys("fa77\n"), &["a77]"]);
}

#[test]
fn each_layer_can_be_hidden() {
    let mut bench = zoomed([troop(), mail()]);
    for (key, glyphs) in [("1", "┠"), ("2", "┈┊"), ("3", "╍╏")] {
        let is_drawn = |screen: String| {
            let graph = screen.lines().take_while(|line| !line.contains("spawned"));
            graph.collect::<String>().contains(|c| glyphs.contains(c))
        };
        assert!(is_drawn(bench.screen()), "{glyphs}");
        assert!(!is_drawn(bench.keys(key).screen()), "{glyphs}");
        bench.keys(key);
    }
}

#[test]
fn a_letter_travels_from_sender_to_recipient_and_then_nothing_moves() {
    let mut bench = zoomed([troop()]);
    assert_eq!(bench.app.next_tick(), None);
    bench.hear([arrived(letter("9", "scout", "human", "Found it", "", 0))]);
    let mut columns = Vec::new();
    while bench.draw().app.next_tick().is_some() {
        let screen = shows(&mut bench, &["scout › human"]);
        columns.extend(screen.lines().find_map(|line| line.chars().position(|c| c == '◉')));
        bench.wait(200);
    }
    assert!(columns.len() > 4 && columns.is_sorted_by(|a, b| a >= b), "{columns:?}");
    assert!(columns[0] > columns[columns.len() - 1] + 15, "{columns:?}");
    lacks(&mut bench, "◉");
}

#[test]
fn every_lifecycle_action_has_a_key_and_destroying_asks_first() {
    let mut bench = zoomed([troop()]);
    bench.click_on("scout");
    acts(
        bench.keys("iswSr"),
        "scout",
        [Act::Interrupt, Act::Sleep, Act::Wake, Act::Suspend, Act::Revive],
    );
    shows(bench.keys("D"), &["Destroy scout? (y/n)"]);
    acts(bench.keys("\nD").press(KeyCode::Esc).keys("Dn"), "scout", []);
    acts(bench.keys("Dy"), "scout", [Act::Destroy]);
}

#[test]
fn a_worktree_is_merged_only_after_its_changes_have_come() {
    let mut bench = zoomed([troop()]);
    let review = NetworkCommand::ReviewWorktree { agent: "tester".into() };
    assert_eq!(bench.keys("ftester\ndM").sent(), [Command::Network(review)]);
    bench.hear([script::event(
        json!({"type": "worktree", "name": "tester", "diffs": script::diffs()}),
    )]);
    check("agents_review", &mut bench);
    acts(bench.resize(80, 24).keys("MM"), "tester", [Act::Merge]);
    shows(
        bench.hear(acted(false, "src/total.rs has a conflict")),
        &["✗ src/total.rs has a conflict"],
    );
    lacks(bench.keys("M").hear(acted(true, "Merged")), "Worktree of");
}
