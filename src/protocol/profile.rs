//! Choosing among provider profiles and their models.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ProfileCommand {
    /// Answered by [`ProfileEvent::Profiles`].
    ListProfiles,
    /// Answered by [`ProfileEvent::Models`].
    ListModels { provider: String },
    /// Adds or changes a profile. Answered by [`ProfileEvent::ProfileSaved`].
    SaveProfile(ProfileForm),
}

/// All of these are live events.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ProfileEvent {
    /// Ollama first, then the user's profiles, then the presets that they have not added.
    Profiles {
        profiles: Vec<ProfileSummary>,
    },
    Models {
        provider: String,
        models: Vec<String>,
        error: Option<String>,
    },
    ProfileSaved {
        name: String,
        error: Option<String>,
    },
}

/// A field that is empty keeps its value, or takes that of the preset with the same name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProfileForm {
    pub name: String,
    /// `ollama`, `openai`, `responses`, `anthropic` or `gemini`.
    pub kind: String,
    pub url: String,
    pub model: String,
    pub key: Secret,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProfileSummary {
    pub name: String,
    pub kind: String,
    pub url: Option<String>,
    pub model: Option<String>,
    pub key: KeySource,
    /// It is built in or in a config file, and not just a preset.
    pub added: bool,
    /// A run that names no profile uses it.
    pub default: bool,
    pub fallback: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "source", rename_all = "snake_case")]
pub enum KeySource {
    /// The server needs none.
    None,
    Sealed,
    /// The variable is set, in the environment or in a trusted `.env`.
    Variable {
        name: String,
    },
    /// The profile cannot be used until it is given a key.
    Missing,
}

impl fmt::Display for KeySource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("no key needed"),
            Self::Sealed => f.write_str("key stored"),
            Self::Variable { name } => write!(f, "key in ${name}"),
            Self::Missing => f.write_str("needs a key"),
        }
    }
}

/// Text that `Debug` does not show.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}
