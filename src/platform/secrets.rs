//! Seals secrets with AES-256-GCM under a master key that only the user can read.
//!
//! A sealed value is `sealed:1:` and then base64 of the nonce, the ciphertext and the tag. It opens
//! only for the purpose that it was sealed for, so it cannot be moved to another profile.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{RandomlyConstructable, SystemRandom};

use super::dirs::{create_private, read_optional};

const MARK: &str = "sealed:1:";

pub struct Vault {
    key: LessSafeKey,
    file: PathBuf,
}

pub fn is_sealed(text: &str) -> bool {
    text.starts_with(MARK)
}

impl Vault {
    pub fn key_file(data: &Path) -> PathBuf {
        data.join("master.key")
    }

    pub fn open(data: &Path) -> anyhow::Result<Self> {
        let file = Self::key_file(data);
        let shown = file.display();
        let text = read_optional(&file)?.with_context(|| {
            format!(
                "the master key {shown} is missing, so stored keys cannot be opened. {}",
                ADVICE
            )
        })?;
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&file.metadata()?) & 0o077 != 0 {
            bail!("other users can read the master key. Run: chmod 600 {shown}");
        }
        let bytes = BASE64.decode(text.trim()).unwrap_or_default();
        let Ok(key) = UnboundKey::new(&AES_256_GCM, &bytes) else {
            bail!("{shown} is not a master key. Restore it from a backup, or move it away");
        };
        Ok(Self { key: LessSafeKey::new(key), file })
    }

    /// Makes a master key if there is none. One that exists is never replaced.
    pub fn open_or_create(data: &Path) -> anyhow::Result<Self> {
        write_once(&Self::key_file(data), || Ok(BASE64.encode(random::<[u8; 32]>()?)))?;
        Self::open(data)
    }

    pub fn seal(&self, purpose: &str, secret: &str) -> anyhow::Result<String> {
        let nonce = random::<[u8; NONCE_LEN]>()?;
        let mut bytes = secret.as_bytes().to_vec();
        self.key
            .seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                Aad::from(purpose),
                &mut bytes,
            )
            .map_err(|_| anyhow!("the secret is too long to seal"))?;
        Ok(format!("{MARK}{}", BASE64.encode([&nonce[..], &bytes].concat())))
    }

    pub fn unseal(&self, purpose: &str, sealed: &str) -> anyhow::Result<String> {
        let open = || {
            let mut bytes = BASE64.decode(sealed.strip_prefix(MARK)?).ok()?;
            let (nonce, rest) = bytes.split_first_chunk_mut()?;
            let nonce = Nonce::assume_unique_for_key(*nonce);
            let secret = self.key.open_in_place(nonce, Aad::from(purpose), rest).ok()?;
            String::from_utf8(secret.to_vec()).ok()
        };
        open().with_context(|| {
            format!(
                "the {purpose} does not open with {}: it was sealed under another master key, or \
                 for another profile. {ADVICE}",
                self.file.display()
            )
        })
    }
}

const ADVICE: &str = "Restore the master key from a backup, or remove each profile that has a \
                      stored key (`troop provider remove NAME`) and add it again";

/// Makes a private file of one line, unless it exists or another process is quicker.
pub fn write_once(
    file: &Path,
    line: impl FnOnce() -> anyhow::Result<String>,
) -> anyhow::Result<()> {
    if file.try_exists()? {
        return Ok(());
    }
    let create = || -> anyhow::Result<()> {
        let folder = file.parent().unwrap_or(file);
        create_private(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(draft, "{}", line()?)?;
        draft.as_file().sync_all()?;
        match draft.persist_noclobber(file) {
            Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => Err(lost.into()),
            _ => Ok(()),
        }
    };
    create().with_context(|| format!("cannot create {}", file.display()))
}

/// `count` lower-case letters and digits that nobody can guess, five bits each; at most 64.
pub fn random_word(count: usize) -> anyhow::Result<String> {
    Ok(random::<[u8; 64]>()?.into_iter().take(count).map(|it| super::id_char(it.into())).collect())
}

fn random<T: RandomlyConstructable>() -> anyhow::Result<T> {
    let random = ring::rand::generate(&SystemRandom::new());
    Ok(random.map_err(|_| anyhow!("the system gave no random bytes"))?.expose())
}
