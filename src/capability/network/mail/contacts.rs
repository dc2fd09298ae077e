//! `contacts.json`: the kernel's list, or lingtai-node's table by name if that server may read it.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::Mailbox;
use super::outbox::reads_flat_mail;
use crate::capability::email;
use crate::capability::network::HUMAN;
use crate::platform::dirs::read_text;
use crate::protocol::text::one_line;

const FILE: &str = "contacts.json";
const MAX_FILE_BYTES: usize = 4 << 20;
const MAX_FIELD_CHARS: usize = 500;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contact {
    pub address: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub name: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub note: String,
}

/// The kernel stores a model's null as it is.
fn or_empty<'de, D: serde::Deserializer<'de>>(field: D) -> Result<String, D::Error> {
    Option::deserialize(field).map(Option::unwrap_or_default)
}

impl Contact {
    fn is_called(&self, given: &str) -> bool {
        [&self.address, &self.name].iter().any(|it| it.to_lowercase() == given.to_lowercase())
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    List(Vec<Contact>),
    ByName(BTreeMap<String, Contact>),
}

impl Mailbox {
    pub fn contacts(&self) -> anyhow::Result<Vec<Contact>> {
        let file = self.dir.join(FILE);
        let damaged = || format!("cannot read {}. Repair or delete it", file.display());
        let text = read_text(&file, MAX_FILE_BYTES).with_context(damaged)?;
        let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(Vec::new()) };
        Ok(match serde_json::from_str(&text).with_context(damaged)? {
            Stored::List(contacts) => contacts,
            Stored::ByName(contacts) => {
                contacts.into_iter().map(|(name, contact)| Contact { name, ..contact }).collect()
            }
        })
    }

    /// By its address or its name.
    pub fn contact(&self, given: &str) -> anyhow::Result<Contact> {
        let found = self.contacts()?.into_iter().find(|contact| contact.is_called(given.trim()));
        found.with_context(|| format!("{} is not among the contacts", one_line(given, 64)))
    }

    /// Takes the place of a contact with the same address. An agent must exist.
    pub fn add_contact(&self, contact: Contact) -> anyhow::Result<Contact> {
        let address = self.address_of(&contact.address)?;
        let name = if contact.name.trim().is_empty() { &address } else { &contact.name };
        let [name, note] = [name, &contact.note].map(|text| one_line(text, MAX_FIELD_CHARS));
        let added = Contact { address, name, note };
        let _lock = self.lock()?;
        let mut contacts = self.contacts()?;
        contacts.retain(|contact| contact.address != added.address);
        contacts.push(added.clone());
        self.save_contacts(&contacts).map(|()| added)
    }

    pub fn remove_contact(&self, given: &str) -> anyhow::Result<Contact> {
        let _lock = self.lock()?;
        let removed = self.contact(given)?;
        let mut contacts = self.contacts()?;
        contacts.retain(|contact| *contact != removed);
        self.save_contacts(&contacts).map(|()| removed)
    }

    fn save_contacts(&self, contacts: &[Contact]) -> anyhow::Result<()> {
        if !reads_flat_mail(&self.network, &self.owner) {
            return self.save(FILE, &contacts);
        }
        let mut by_name = BTreeMap::new();
        for contact @ Contact { name, .. } in contacts {
            let is_free = by_name.insert(name, contact).is_none();
            ensure!(is_free, "another contact is called {name}. Give this one another name");
        }
        self.save(FILE, &by_name)
    }

    fn address_of(&self, name: &str) -> anyhow::Result<String> {
        self.network.find(name).or_else(|unknown| email::address(name).ok_or(unknown))
    }

    /// The addresses that the owner means: agents, contacts by name, `self` or `user`. One
    /// entry may hold several, with commas between.
    pub(super) fn resolve(&self, given: &[String], may_leave: bool) -> anyhow::Result<Vec<String>> {
        let mut addresses = Vec::new();
        for name in given.iter().flat_map(|names| names.split(',')).map(str::trim) {
            if name.is_empty() {
                continue;
            }
            let address = self.address_of(name).or_else(|unknown| match self.contact(name) {
                Ok(contact) => self.address_of(&contact.address),
                Err(_) if name.eq_ignore_ascii_case("self") => Ok(self.owner.clone()),
                Err(_) if name.eq_ignore_ascii_case("user") => self.network.find(HUMAN),
                Err(_) => Err(unknown),
            })?;
            ensure!(
                may_leave || !self.network.is_outside(&address),
                "{address} is outside the network. Only an agent can mail it, and with no delay"
            );
            if !addresses.contains(&address) {
                addresses.push(address);
            }
        }
        Ok(addresses)
    }
}
