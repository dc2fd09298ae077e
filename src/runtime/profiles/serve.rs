//! Answers a frontend's commands about profiles.

use super::{Change, Presence};
use crate::agent::Emitter;
use crate::platform::blocking;
use crate::protocol::{EventKind, Level, ProfileCommand, ProfileEvent, ProfileForm};
use crate::provider::{self, Kind, Profile};
use crate::runtime::Settings;

/// Reads the config anew, as the user may have changed it since the session began.
pub async fn serve(command: ProfileCommand, settings: Settings, emitter: Emitter) {
    let explain = |error: anyhow::Error| format!("{error:#}");
    let event = match command {
        ProfileCommand::ListProfiles => match settings.reload().and_then(|now| now.profiles()) {
            Ok(profiles) => ProfileEvent::Profiles { profiles },
            Err(error) => return emitter.notice(Level::Error, explain(error)),
        },
        ProfileCommand::ListModels { provider } => {
            let listed = async {
                Ok(provider::list_models(&settings.reload()?.endpoint_of(&provider)?).await?)
            };
            let (models, error) = listed
                .await
                .map_or_else(|error| (Vec::new(), Some(explain(error))), |all| (all, None));
            ProfileEvent::Models { provider, models, error }
        }
        ProfileCommand::SaveProfile(form) => {
            let name = form.name.clone();
            match blocking(move || save(form, &settings)).await {
                Ok(name) => ProfileEvent::ProfileSaved { name, error: None },
                Err(error) => ProfileEvent::ProfileSaved { name, error: Some(explain(error)) },
            }
        }
    };
    emitter.emit(EventKind::Profile(event));
}

fn save(form: ProfileForm, settings: &Settings) -> anyhow::Result<String> {
    let filled = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    let kind = filled(&form.kind).map(Kind::try_from).transpose().map_err(anyhow::Error::msg)?;
    let set =
        Profile { kind, url: filled(&form.url), model: filled(&form.model), ..Profile::default() };
    let key = Some(form.key).filter(|key| !key.0.trim().is_empty());
    settings.save_profile(&form.name, Presence::Either, Change { set, key, ..Change::default() })
}
