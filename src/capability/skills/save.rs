//! Saving a skill that the agent wrote into its own library.

use anyhow::{Context, bail, ensure};

use super::document::{self, Document, MAX_FILE_BYTES};
use super::library::Library;
use super::shelf::{Origin, SKILL_FILE, VERSIONS};
use super::skill::folder_name;
use crate::platform::dirs::write_private;
use crate::protocol::text::one_line;

const MAX_DESCRIPTION_CHARS: usize = 1_024;

impl Library {
    /// `content` may bring the description in front matter of its own. Gives the skill's name.
    pub(super) fn save(
        &self,
        title: &str,
        description: Option<&str>,
        content: &str,
    ) -> anyhow::Result<String> {
        let name = folder_name(&document::name_from(title)?);
        let given = Document::parse(content)?;
        let description = (description.filter(|text| !text.trim().is_empty()))
            .or(given.field("description"))
            .context("give a description: what the skill does and when to use it")?;
        ensure!(!given.body.is_empty(), "give content: the steps to follow, in Markdown");
        if let Some(other) = self.catalog().find(&name)
            && matches!(other.source, Origin::Workspace | Origin::User)
        {
            bail!("the user has a skill or command named {name}. Choose another name");
        }
        // A JSON string is a YAML string too.
        let description = serde_json::to_string(&one_line(description, MAX_DESCRIPTION_CHARS))?;
        let text =
            format!("---\nname: \"{name}\"\ndescription: {description}\n---\n\n{}\n", given.body);
        ensure!(text.len() <= MAX_FILE_BYTES, "it is larger than 1 MiB");

        let folder = self.agent_folder.join(&name);
        let file = folder.join(SKILL_FILE);
        let earlier = file.exists().then(|| std::fs::read(&file)).transpose()?;
        // The new text is kept too, so that two sessions writing at once lose neither.
        for version in earlier.as_deref().into_iter().chain([text.as_bytes()]) {
            let kept = folder
                .join(VERSIONS)
                .join(format!("{:.12}.md", blake3::hash(version).to_hex().as_str()));
            if !kept.exists() {
                write_private(&kept, version)?;
            }
        }
        write_private(&file, text.as_bytes())?;
        Ok(name)
    }
}
