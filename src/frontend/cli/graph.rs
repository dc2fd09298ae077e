//! A network's topology as text, JSON, DOT or Mermaid.

use std::fmt::Write;

use serde::Serialize;

use crate::capability::network::mail::{Index, Survey, complaint};
use crate::capability::network::{Network, tree_order};
use crate::frontend::console;
use crate::protocol::AgentInfo;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Dot,
    Mermaid,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Layer {
    Spawn,
    Contact,
    Mail,
}

#[derive(Serialize)]
struct Edge {
    kind: Layer,
    from: String,
    to: String,
    /// The number of letters, or 1.
    weight: u32,
}

#[derive(Serialize)]
pub struct Graph {
    agents: Vec<AgentInfo>,
    edges: Vec<Edge>,
}

impl Graph {
    pub fn of(network: &Network) -> Self {
        let agents = network.describe_all();
        let edge = |kind, from: &str, to: &str, weight| Edge {
            kind,
            from: from.into(),
            to: to.into(),
            weight,
        };
        let mut edges = Vec::new();
        for AgentInfo { name, parent, contacts, .. } in &agents {
            edges.extend(parent.iter().map(|parent| edge(Layer::Spawn, parent, name, 1)));
            edges.extend(contacts.iter().map(|contact| edge(Layer::Contact, name, contact, 1)));
        }
        let index = Index::of_heads(network, Survey::of(network, &network.names()), None);
        edges
            .extend(index.volumes().iter().map(|it| edge(Layer::Mail, &it.from, &it.to, it.count)));
        complaint(&index.faults).into_iter().for_each(console::err);
        index.abandon();
        let is_known = |name: &str| agents.iter().any(|agent| agent.name == name);
        edges.retain(|edge| is_known(&edge.from) && is_known(&edge.to));
        Self { agents, edges }
    }

    pub fn render(&self, format: Format) -> anyhow::Result<String> {
        let mut out = String::new();
        match format {
            Format::Json => out = serde_json::to_string(self)?,
            Format::Text => self.write_text(&mut out)?,
            Format::Dot => self.write_dot(&mut out)?,
            Format::Mermaid => self.write_mermaid(&mut out)?,
        }
        Ok(out)
    }

    /// Nodes go by number, so that no name is ever read as syntax.
    fn number(&self, name: &str) -> usize {
        self.agents.iter().position(|agent| agent.name == name).unwrap_or(0)
    }

    fn write_text(&self, out: &mut String) -> std::fmt::Result {
        for (depth, AgentInfo { name, state, .. }) in tree_order(&self.agents) {
            writeln!(out, "{}{name} ({state})", "  ".repeat(depth))?;
        }
        for (layer, title) in [(Layer::Contact, "Contacts"), (Layer::Mail, "Mail")] {
            for (at, Edge { from, to, weight, .. }) in
                self.edges.iter().filter(|it| it.kind == layer).enumerate()
            {
                let heading = if at == 0 { format!("\n{title}\n") } else { String::new() };
                let count =
                    if layer == Layer::Mail { format!("  {weight}") } else { String::new() };
                writeln!(out, "{heading}  {from} > {to}{count}")?;
            }
        }
        Ok(())
    }

    fn write_dot(&self, out: &mut String) -> std::fmt::Result {
        writeln!(out, "digraph troop {{")?;
        for (at, AgentInfo { name, state, .. }) in self.agents.iter().enumerate() {
            writeln!(out, "  a{at} [label=\"{}\\n{state}\"];", name.replace('"', "\\\""))?;
        }
        for Edge { kind, from, to, weight } in &self.edges {
            let look = match kind {
                Layer::Spawn => "style=bold".into(),
                Layer::Contact => "style=dotted".into(),
                Layer::Mail => format!("style=dashed, label={weight}"),
            };
            writeln!(out, "  a{} -> a{} [{look}];", self.number(from), self.number(to))?;
        }
        writeln!(out, "}}")
    }

    fn write_mermaid(&self, out: &mut String) -> std::fmt::Result {
        writeln!(out, "flowchart TD")?;
        for (at, AgentInfo { name, state, .. }) in self.agents.iter().enumerate() {
            let is_plain = |c: char| c.is_alphanumeric() || c == '-';
            let name: String = name
                .chars()
                .map(|c| if is_plain(c) { c.into() } else { format!("#{};", u32::from(c)) })
                .collect();
            writeln!(out, "  a{at}[\"{name} ({state})\"]")?;
        }
        for Edge { kind, from, to, weight } in &self.edges {
            let arrow = match kind {
                Layer::Spawn => "==>".into(),
                Layer::Contact => "-.->".into(),
                Layer::Mail => format!("-->|{weight}|"),
            };
            writeln!(out, "  a{} {arrow} a{}", self.number(from), self.number(to))?;
        }
        Ok(())
    }
}
