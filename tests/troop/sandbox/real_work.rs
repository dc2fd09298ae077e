//! Everyday tools run with no prompt, and fetch with one.

use std::path::Path;

use serde_json::json;

use super::world::{CONFINED, on_host, shell, with_repository};
use crate::kit::{Response, Rig, Server, assert_has};

const COMMIT: &str = "echo x > new && git add new && git commit -qm second";

/// Everything in the home folder, with sizes and times.
fn home_listing(rig: &Rig) -> String {
    on_host(rig, "find ~ -type f -printf '%p %s %T@\\n' | sort").ok().stdout
}

#[test]
#[ignore = "needs git, user namespaces and Landlock"]
fn commits_work_in_a_worktree_a_submodule_and_a_subfolder_while_hooks_stay_protected() {
    for route in CONFINED {
        let rig = route.rig();
        with_repository(&rig);
        let layout = "git worktree add -q ../linked; git clone -q . ../library; mkdir part
            git -c protocol.file.allow=always submodule -q add ../library module";
        on_host(&rig, layout).ok();
        for folder in ["../linked", "module", "part"] {
            shell(&rig, COMMIT, &["-C", folder]).ok();
            let plant = "echo x > $(git rev-parse --git-path hooks)/pre-commit
                git config core.pager x; test -f .git && echo gitdir: elsewhere > .git";
            shell(&rig, plant, &["-C", folder]);
            let check = "git log | grep second; test -z \"$(git config core.pager)\"
                test ! -e $(git rev-parse --git-path hooks)/pre-commit";
            on_host(&rig, &format!("cd {folder}; {check}")).ok();
        }
        shell(&rig, "cd module; git commit -q --allow-empty -m third", &[]).ok();
    }
}

#[test]
#[ignore = "needs git, user namespaces and Landlock"]
fn a_git_file_cannot_claim_somebody_elses_repository() {
    for route in CONFINED {
        let rig = route.rig();
        on_host(&rig, "git init -q ../other; echo gitdir: ../other/.git > .git").ok();
        shell(&rig, "touch ../other/.git/new", &[]).exits(1);
    }
}

#[test]
#[ignore = "needs tar, user namespaces and Landlock"]
fn cargo_fetches_with_one_grant_into_a_cache_of_its_own() {
    let tools = Path::new(env!("CARGO")).parent().unwrap().display();
    for route in CONFINED {
        let rig = route.rig().with_env("PATH", format!("{tools}:/usr/bin:/bin"));
        let manifest =
            |name| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
        rig.write("../leaf-1.0.0/Cargo.toml", manifest("leaf"));
        rig.write("../leaf-1.0.0/src/lib.rs", "pub const N: u8 = 1;");
        let sum =
            on_host(&rig, "cd ..; tar czf leaf.crate leaf-1.0.0; sha256sum leaf.crate").ok().stdout;
        let archive = std::fs::read(rig.root.join("leaf.crate")).unwrap();
        let registry = Server::start(move |request| match request.path.as_str() {
            "/config.json" => Response::json(
                200,
                &json!({"dl": format!("http://{}/dl", request.headers["host"])}),
            ),
            "/le/af/leaf" => Response::json(
                200,
                &json!({"name": "leaf", "vers": "1.0.0", "deps": [], "features": {}, "cksum": sum[..64]}),
            ),
            _ => Response::bytes(200, archive.clone()),
        });
        let source = "[source.crates-io]\nreplace-with = 'local'\n[source.local]\nregistry";
        rig.write(
            rig.home.join(".cargo/config.toml"),
            format!("{source} = 'sparse+{}/'", registry.url()),
        );
        rig.write(rig.home.join(".cargo/credentials.toml"), "[registry]\ntoken = 'x'\n");
        rig.write(
            "Cargo.toml",
            manifest("app") + "[lib]\ndoctest = false\n[dependencies]\nleaf = '1'\n",
        );
        rig.write("src/lib.rs", "#[test] fn works() { assert_eq!(leaf::N, 1) }");

        rig.write(".env", "A=1\n");
        let home = home_listing(&rig);
        shell(&rig, "cargo fetch", &[]).exits(3);
        shell(&rig, "cargo fetch", &["--allow", "net"]).ok();
        assert_has(&shell(&rig, "cargo test", &[]).ok().stdout, "1 passed");
        assert_eq!(home_listing(&rig), home);

        // With only what the user has fetched.
        on_host(&rig, "rm -r $TROOP_HOME/cache; cargo fetch").ok();
        assert_has(&shell(&rig, "cargo test", &[]).ok().stdout, "1 passed");
    }
}

#[test]
#[ignore = "needs npm, user namespaces and Landlock"]
fn npm_installs_with_one_grant_and_tests_with_none() {
    for route in CONFINED {
        let rig = route.rig().with_env("npm_config_update_notifier", "false");
        rig.write("../package/package.json", r#"{"name": "leaf", "version": "1.0.0"}"#);
        rig.write("../package/index.js", "console.log('leaf ran')");
        on_host(&rig, "cd ..; tar czf leaf.tgz package; mkdir ~/.npm").ok();
        let archive = std::fs::read(rig.root.join("leaf.tgz")).unwrap();
        let registry = Server::start(move |_| Response::bytes(200, archive.clone()));
        rig.write(rig.home.join(".npmrc"), format!("registry={}\naudit=false\n", registry.url()));
        let package = json!({
            "dependencies": {"leaf": format!("{}/leaf.tgz", registry.url())},
            "scripts": {"test": "node -r leaf -e 0"},
        });
        rig.write("package.json", package.to_string());

        rig.write(".env", "A=1\n");
        let home = home_listing(&rig);
        shell(&rig, "npm install", &["--allow", "net"]).ok();
        assert_has(&shell(&rig, "npm test", &[]).ok().stdout, "leaf ran");
        assert_eq!(home_listing(&rig), home);
    }
}

#[test]
#[ignore = "needs pytest, user namespaces and Landlock"]
fn pytest_runs_with_temp_folders_and_worker_processes() {
    for route in CONFINED {
        let rig = route.rig();
        let test = "import multiprocessing\n\
            def test_it(tmp_path):\n  (tmp_path / 'x').write_text('x')\n  \
            assert multiprocessing.get_context('fork').Pool(1).map(abs, [-1]) == [1]\n";
        rig.write("test_it.py", test);
        rig.write(".env", "A=1\n");
        assert_has(&shell(&rig, "python3 -m pytest", &[]).ok().stdout, "1 passed");
    }
}

#[test]
#[ignore = "needs git and user namespaces"]
fn a_tracked_env_file_is_never_committed_as_its_cover() {
    for (format, version) in [("sha1", 2), ("sha1", 4), ("sha256", 4)] {
        let rig = CONFINED[0].rig();
        on_host(&rig, &format!("git init -q --object-format={format}")).ok();
        with_repository(&rig);
        let track = format!(
            "touch .{} .editorconfig; echo A=1 > .env; git add .; git commit -qm env
            git update-index --index-version {version}",
            "a".repeat(200)
        );
        on_host(&rig, &track).ok();
        shell(&rig, "echo two > tracked; git commit -qam second", &[]).ok();
        assert_eq!(on_host(&rig, "git show HEAD:.env").ok().stdout, "A=1\n");
    }
}

#[test]
#[ignore = "needs user namespaces and Landlock"]
fn commands_run_beside_hundreds_of_env_files() {
    for route in CONFINED {
        let (rig, folder) = (route.rig(), "service".repeat(30));
        (0..600).for_each(|n| drop(rig.write(format!("{folder}/{n}/.env"), "A=1\n")));
        assert_has(&shell(&rig, "cat */599/.e*", &[]).ok().stdout, "hides this file");
    }
}
