//! A tool call as an editor shows it: its kind, its place and its diffs.

use std::path::Path;

use agent_client_protocol::v1::schema::{
    self as acp, ToolCallContent, ToolCallLocation, ToolCallStatus, ToolCallUpdateFields, ToolKind,
};

use crate::protocol::text::{clip_middle, fenced};
use crate::protocol::{Arguments, FileDiff, ToolResult, ToolStatus};

const RESULT_BYTES: usize = 16 << 10;

pub fn started(
    id: &str,
    name: &str,
    title: &str,
    arguments: &Arguments,
    workspace: &Path,
) -> acp::ToolCall {
    let kind = match name {
        "read" | "git_status" | "git_diff" => ToolKind::Read,
        "write" | "edit" | "apply_patch" => ToolKind::Edit,
        "grep" | "glob" => ToolKind::Search,
        "shell" => ToolKind::Execute,
        "web_read" | "web_search" => ToolKind::Fetch,
        "plan" | "molt" => ToolKind::Think,
        _ => ToolKind::Other,
    };
    let text = |name: &str| arguments.get(name).and_then(|it| it.as_str());
    let path = text("path").filter(|_| matches!(kind, ToolKind::Read | ToolKind::Edit));
    let line = arguments.get("offset").and_then(|it| u32::try_from(it.as_u64()?).ok());
    let place = path.map(|path| ToolCallLocation::new(workspace.join(path)).line(line));
    acp::ToolCall::new(id.to_owned(), format!("{name} {title}").trim_end())
        .name(name)
        .kind(kind)
        .status(ToolCallStatus::InProgress)
        .locations(place.into_iter().collect())
        .raw_input(serde_json::Value::Object(arguments.clone()))
}

pub fn ended(result: &ToolResult, diffs: &[FileDiff], workspace: &Path) -> ToolCallUpdateFields {
    let (mut content, places) = changes(diffs, workspace);
    if content.is_empty() {
        content.push(fenced("", &clip_middle(&result.text, RESULT_BYTES)).into());
    }
    content.extend(result.images.iter().map(|image| {
        acp::ContentBlock::Image(acp::ImageContent::new(&image.base64, &image.media_type)).into()
    }));
    let is_ok = result.status == ToolStatus::Ok;
    ToolCallUpdateFields::new()
        .status(if is_ok { ToolCallStatus::Completed } else { ToolCallStatus::Failed })
        .content(content)
        .locations(Some(places).filter(|places| !places.is_empty()))
}

/// A diff for each hunk, with the lines around it as they were and as they are.
pub fn changes(
    diffs: &[FileDiff],
    workspace: &Path,
) -> (Vec<ToolCallContent>, Vec<ToolCallLocation>) {
    let (mut content, mut places) = (Vec::new(), Vec::new());
    for diff in diffs {
        let path = workspace.join(&diff.path);
        for hunk in diff.hunks.strip_prefix("@@ ").into_iter().flat_map(|all| all.split("\n@@ ")) {
            let (head, lines) = hunk.split_once('\n').unwrap_or_default();
            let start = head
                .split_once('+')
                .and_then(|(_, new)| new.split([',', ' ']).next()?.parse().ok());
            let old = (!head.starts_with("-0,0 ")).then(|| side(lines, '-'));
            content.push(acp::Diff::new(&path, side(lines, '+')).old_text(old).into());
            places.push(ToolCallLocation::new(&path).line(start.map(|line: u32| line.max(1))));
            let cut = lines.lines().filter_map(|line| line.strip_prefix("\\ Cut"));
            content.extend(cut.map(|rest| format!("Cut{rest}").into()));
        }
    }
    (content, places)
}

fn side(lines: &str, sign: char) -> String {
    let (mut text, mut has_last) = (String::new(), false);
    for line in lines.lines() {
        if has_last && line.starts_with("\\ No newline") {
            text.pop();
        }
        let own = line.strip_prefix([' ', sign]);
        has_last = own.is_some();
        own.into_iter().for_each(|line| text.extend([line, "\n"]));
    }
    text
}
