//! The models that setup suggests, and which of them fit a machine.

use serde::Deserialize;

use crate::platform::machine;

const TABLE: &str = include_str!("../../../assets/models.toml");
const GB: f64 = 1e9;

#[derive(Debug, Clone, Deserialize)]
pub struct Candidate {
    pub name: String,
    download: f64,
    memory: f64,
    #[serde(default)]
    gpu_only: bool,
}

impl Candidate {
    pub fn download_bytes(&self) -> u64 {
        (self.download * GB) as u64
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Capacity {
    pub memory: u64,
    pub graphics_memory: u64,
    pub disk: u64,
}

impl Capacity {
    /// Assumed of a machine that cannot be measured.
    pub const USUAL: Self = Self { memory: 16 << 30, graphics_memory: 0, disk: u64::MAX };
}

/// Each list has the best first.
#[derive(Deserialize)]
pub struct Catalog {
    pub library: Vec<Candidate>,
    pub hugging_face: Vec<Candidate>,
}

impl Catalog {
    /// The smallest of each list stays even if it does not fit, as there is nothing else to try.
    pub fn fitting(capacity: Capacity) -> anyhow::Result<Self> {
        let mut catalog: Self = toml_edit::de::from_str(TABLE)?;
        for list in [&mut catalog.library, &mut catalog.hugging_face] {
            let smallest = list.pop();
            list.retain(|it| {
                let main =
                    if it.gpu_only { 0 } else { machine::memory_for_models(capacity.memory) };
                it.memory * GB <= main.max(capacity.graphics_memory) as f64
                    && it.download_bytes() <= capacity.disk
            });
            list.extend(smallest);
        }
        Ok(catalog)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_machine_gets_the_best_that_fits() {
        for (memory, graphics, disk, name) in [
            (1, 0, 500, "qwen3.5:0.8b"),
            (8, 0, 500, "qwen3.5:4b"),
            (16, 0, 500, "qwen3.5:9b"),
            (32, 0, 500, "qwen3-coder:30b"),
            (64, 0, 500, "qwen3.6:35b"),
            (64, 0, 10, "qwen3.5:9b"),
            (16, 24, 500, "qwen3.6:27b"),
        ] {
            let capacity = Capacity {
                memory: memory << 30,
                graphics_memory: graphics << 30,
                disk: disk << 30,
            };
            assert_eq!(Catalog::fitting(capacity).unwrap().library[0].name, name, "{capacity:?}");
        }
    }
}
