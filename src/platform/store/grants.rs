//! Grants that the user gave for good in one workspace.

use std::path::Path;

use super::{Store, StoreError, path_bytes};
use crate::protocol::Grant;

impl Store {
    pub async fn grants(&self, workspace: &Path) -> Result<Vec<Grant>, StoreError> {
        let workspace = path_bytes(workspace);
        self.with(move |connection| {
            let mut query = connection.prepare("SELECT granted FROM grants WHERE workspace = ?")?;
            let texts = query.query_map([workspace], |row| row.get::<_, String>(0))?;
            let texts = texts.collect::<Result<Vec<_>, _>>()?;
            Ok(texts.iter().filter_map(|text| text.parse().ok()).collect())
        })
        .await
    }

    pub async fn set_grant(
        &self,
        workspace: &Path,
        grant: &Grant,
        held: bool,
    ) -> Result<(), StoreError> {
        let row = (path_bytes(workspace), grant.to_string());
        let sql = if held {
            "INSERT OR IGNORE INTO grants VALUES (?, ?)"
        } else {
            "DELETE FROM grants WHERE workspace = ? AND granted = ?"
        };
        self.with(move |connection| Ok(connection.execute(sql, row).map(drop)?)).await
    }
}
