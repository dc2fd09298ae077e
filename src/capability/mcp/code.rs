//! Which files of a workspace a server may run: those that it names, and what they can import.
//!
//! Imports cannot be traced, since a new `json.py` beside a script takes the place of Python's own.
//! So all of the workspace's code in the server's language counts.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use globset::{Glob, GlobSet};

use super::Place;
use super::link::command_line;
use super::values::Opened;
use crate::platform::fs::{self, Kind};
use crate::platform::machine::find_program;

/// The programs that run a language, and the files that they may load.
type Language = (&'static str, &'static str);

const PYTHON: Language = (
    "python py pypy uv uvx poetry pdm hatch pipenv fastmcp",
    "*.{py,pyw,pyc,pyd,pyz,pth,so} {pyproject,uv}.toml {uv,poetry,pdm}.lock pyvenv.cfg \
     .python-version {.venv,venv}/{bin,Scripts}/*",
);
const PACKAGES: &str = "node_modules/** package.json .npmrc bunfig.toml .yarnrc.yml";
const LANGUAGES: [Language; 8] = [
    PYTHON,
    (
        "node nodejs npm pnpm yarn bun deno tsx ts-node",
        "*.{js,mjs,cjs,jsx,ts,mts,cts,tsx,node,wasm} deno.json*",
    ),
    ("npx bunx pnpx node nodejs npm pnpm yarn bun deno tsx ts-node", PACKAGES),
    ("ruby bundle", "*.{rb,gemspec} Gemfile*"),
    ("php composer", "*.{php,phar}"),
    ("go", "*.go go.{mod,work}"),
    ("cargo", "*.rs Cargo.{toml,lock} .cargo/config* rust-toolchain*"),
    ("dotnet", "*.{cs,csproj,props,targets}"),
];
/// A script in one of these may start any other language.
const SHELL: Language = (
    "sh bash dash zsh pwsh powershell",
    "*.{sh,bash,zsh,ps1,cmd,bat,mk} {GNUmakefile,[Mm]akefile,[Jj]ustfile}",
);
/// The value of each is a folder that a program takes code from.
const FOLDER_SETTINGS: &str =
    "-C --cwd --dir --directory --from --prefix --project --with-editable PYTHONPATH NODE_PATH";
/// A server changes these itself, and they are not code.
const DATA: &str = "csv db duckdb jsonl log sqlite sqlite3";
/// Tools write here as they run. Python is told to keep its cache elsewhere.
const PASSED_OVER: &str = ".git __pycache__ node_modules/.cache node_modules/.vite";

#[derive(Default)]
pub struct Code {
    named: Vec<PathBuf>,
    /// Where it finds more by itself.
    roots: Vec<PathBuf>,
    languages: Vec<Language>,
}

impl Code {
    pub fn of(Opened { server, folder, .. }: &Opened, place: &Place) -> Self {
        let (words, workspace) = (command_line(server), place.sandbox.workspace());
        let Some((program, args)) = words.split_first() else { return Self::default() };
        // The folder of a server may be another session's workspace. A home is nobody's.
        let home = place.dirs.home.as_deref().map(real);
        let mut exposed = vec![workspace.to_owned(), real(folder)];
        exposed.retain(|root| !home.as_ref().is_some_and(|home| home.starts_with(root)));
        let root_of = |path: &PathBuf| {
            // A link counts both where it is and where it leads.
            let links = path.ancestors().filter(|it| it.is_symlink()).filter_map(Path::parent);
            let places: Vec<_> = links.chain([&**path]).map(real).collect();
            exposed.iter().find(|root| places.iter().any(|it| it.starts_with(root))).cloned()
        };

        let values =
            args.iter().flat_map(|word| [&**word, word.split_once('=').unzip().1.unwrap_or("")]);
        let is_data = |word: &str| is_among(DATA, word.rsplit_once('.').unwrap_or_default().1);
        // The first argument is what an interpreter runs, whatever its name.
        let values = values.enumerate().filter(|(at, word)| *at == 0 || !is_data(word));
        // As in `sh -c 'cd tools && node ./server.js'`.
        let pieces: Vec<_> = words
            .iter()
            .flat_map(|word| word.split([' ', '\n', ';', '&', '=', '"', '\'']))
            .collect();
        let scripts = pieces.iter().copied().filter(|piece| is_script(piece));
        let named = values.map(|it| it.1).chain(scripts).chain([&**program]);
        let named = named.map(|word| folder.join(word)).chain(find_program(program));
        let mut named: Vec<_> = named.filter(|it| it.is_file() && root_of(it).is_some()).collect();

        let settings = pieces.windows(2).map(|pair| (pair[0], pair[1]));
        let settings = settings.chain(server.env.iter().map(|(name, it)| (&**name, &**it)));
        let settings = settings.filter(|(name, _)| is_among(FOLDER_SETTINGS, name));
        let mut places: Vec<_> =
            settings.flat_map(|it| std::env::split_paths(it.1)).map(|it| folder.join(it)).collect();
        // An interpreter looks beside its script, and uvx in no folder unless it is told to.
        let (name, first) = (program_name(program), args.first().map(|word| folder.join(word)));
        let has_script = is_among("python node", name) && first.is_some_and(|it| it.exists());
        places.extend(match name {
            _ if has_script => args.first().map(|word| folder.join(word)),
            "uvx" => None,
            _ => Some(folder.clone()),
        });
        places.retain(|place| place.exists());
        let mut roots: Vec<_> = places.iter().chain(&named).filter_map(root_of).collect();
        roots.dedup();

        let languages = if roots.is_empty() { Vec::new() } else { languages(&pieces, &named) };
        let variables = server.env_file.iter().map(|file| workspace.join(file));
        named.extend(variables.filter(|file| root_of(file).is_some()));
        Self { named, roots, languages }
    }

    pub fn has_python(&self) -> bool {
        self.languages.contains(&PYTHON)
    }

    /// A link to a folder counts as a file, as does a folder that cannot be listed.
    pub fn files(self) -> Vec<PathBuf> {
        let Self { named: mut files, roots: mut folders, languages } = self;
        let is_code = matcher(&languages);
        while let Some(folder) = folders.pop().filter(|_| !languages.is_empty()) {
            let Ok(entries) = fs::list(&folder) else {
                files.push(folder);
                continue;
            };
            for (path, kind) in entries.into_iter().map(|(name, kind)| (folder.join(name), kind)) {
                match kind {
                    Kind::Folder if PASSED_OVER.split(' ').any(|it| path.ends_with(it)) => {}
                    Kind::Folder => folders.push(path),
                    Kind::Link if path.is_dir() => files.push(path),
                    _ if is_code.is_match(&path) => files.push(path),
                    _ => {}
                }
            }
        }
        files.iter().map(|file| file.components().collect()).collect()
    }
}

/// Those that the command's words name, or that its files are written in.
fn languages(words: &[&str], files: &[PathBuf]) -> Vec<Language> {
    let openings: Vec<_> = files.iter().filter_map(|file| interpreter_line(file)).collect();
    let words = words.iter().copied().chain(openings.iter().flat_map(|it| it.split_whitespace()));
    let mut programs: Vec<_> = words.map(program_name).collect();
    for language in LANGUAGES.iter().chain([&SHELL]) {
        let is_code = matcher(&[*language]);
        if files.iter().any(|file| is_code.is_match(real(file))) {
            programs.extend(language.0.split(' ').next());
        }
    }
    let runs = |names: &str| programs.iter().any(|program| is_among(names, program));
    if runs("make just") || runs(SHELL.0) && !files.is_empty() {
        return LANGUAGES.into_iter().chain([SHELL]).collect();
    }
    LANGUAGES.into_iter().filter(|language| runs(language.0)).collect()
}

fn matcher(languages: &[Language]) -> GlobSet {
    let patterns = languages.iter().flat_map(|language| language.1.split_whitespace());
    GlobSet::new(patterns.flat_map(|it| Glob::new(&format!("**/{it}")))).unwrap_or_default()
}

fn is_script(word: &str) -> bool {
    word.starts_with("./") && !word.trim_start_matches('.').contains('.')
        || is_among("sh py js mjs cjs ts rb php", word.rsplit_once('.').unwrap_or_default().1)
}

fn interpreter_line(file: &Path) -> Option<String> {
    let first = BufReader::new(fs::open(&real(file)).ok()?.take(256)).lines().next()?.ok()?;
    first.strip_prefix("#!").map(String::from)
}

/// `python` for `/usr/bin/python3.13`.
fn program_name(word: &str) -> &str {
    let name = word.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = name.trim_end_matches(".exe").trim_end_matches(".cmd");
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub fn real(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| path.into())
}
