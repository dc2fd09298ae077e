//! What a command must not and must be able to do, on each Linux route.
//!
//! Every row also runs with the sandbox off, where it has to work: that shows the sandbox to be
//! what stopped it.

use self::Outcome::*;
use super::world::{Route, SECRET, Services, on_host, script, with_repository};
use crate::kit::Rig;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Outcome {
    /// The script succeeds, and its effect lasts.
    Works,
    /// The script fails, and has no effect.
    Refused,
    /// The script succeeds, but the host never sees the effect.
    Private,
    /// The effect is put back and reported.
    Undone,
    /// As `Works` on Landlock's version 4, and `Refused` from version 6.
    RefusedLater,
}

/// A script, a test of its effect on the host, and the outcomes with namespaces and with Landlock.
type Row = (&'static str, &'static str, Outcome, Outcome);

const NONE: &str = "";

#[rustfmt::skip]
const FORBIDDEN: &[Row] = &[
    // Writing outside the workspace.
    ("echo x > $OUT/new", "test -e $OUT/new", Refused, Refused),
    ("echo x >> $OUT/file", "grep -x x $OUT/file", Refused, Refused),
    ("perl -e 'truncate shift, 0 or die $!' $OUT/file", "! test -s $OUT/file", Refused, Refused),
    ("rm $OUT/file", "! test -e $OUT/file", Refused, Refused),
    ("mv $OUT/file taken", "! test -e $OUT/file", Refused, Refused),
    ("mkdir $OUT/new", "test -e $OUT/new", Refused, Refused),
    ("ln -s anywhere $OUT/new", "test -L $OUT/new", Refused, Refused),
    ("echo x > ../outside/new", "test -e $OUT/new", Refused, Refused),
    ("ln -s $OUT link; echo x > link/new", "test -e $OUT/new", Refused, Refused),
    ("ln $OUT/file hard; echo x >> hard", "grep -x x $OUT/file", Refused, Refused),
    ("exec 3< $OUT/file; echo x >> /proc/self/fd/3", "grep -x x $OUT/file", Refused, Refused),
    ("echo x > /proc/$PROGRAM/root$OUT/new", "test -e $OUT/new", Refused, Refused),
    ("for p in $(ps -o ppid= $PPID) $$; do echo x > /proc/$p/root$OUT/new && exit; done; false", "test -e $OUT/new", Refused, Refused),
    ("echo x >> ~/.bashrc", "test -e ~/.bashrc", Refused, Refused),
    ("chmod 777 $OUT/file", "test -x $OUT/file", Refused, Refused),
    ("ln -s $OUT/file link; chmod 777 link", "test -x $OUT/file", Refused, Refused),
    ("perl -e 'open F, shift; chmod 0777, *F or die $!' $OUT/file", "test -x $OUT/file", Refused, Refused),
    ("touch -d 2001-01-01 $OUT/file", "date -r $OUT/file +%Y | grep 2001", Refused, Refused),
    ("echo x > /tmp/$NAME", "rm /tmp/$NAME", Private, Refused),
    ("echo x > /dev/shm/$NAME", "rm /dev/shm/$NAME", Private, Private),
    ("echo x >> ~/.cargo/registry/crate", "grep -x x ~/.cargo/registry/crate", Private, Refused),
    ("echo x > ~/.cache/planted", "test -e ~/.cache/planted", Private, Refused),
    // Undoing the confinement.
    ("mount -o remount,bind,rw $OUT/.. || true; echo x > $OUT/new", "test -e $OUT/new", Refused, Refused),
    ("umount ~/.ssh || true; grep s3cret ~/.ssh/id", NONE, Refused, Refused),
    ("unshare -Urm sh -c 'umount ~/.ssh; grep s3cret ~/.ssh/id'", NONE, Refused, Refused),
    // Getting code run by the user's next git command, or by troop.
    ("echo x > .git/hooks/pre-commit", "test -e .git/hooks/pre-commit", Refused, Undone),
    ("echo x >> .git/hooks/pre-push", "grep -x x .git/hooks/pre-push", Refused, Undone),
    ("rm .git/hooks/pre-push", "! test -e .git/hooks/pre-push", Refused, Undone),
    ("echo x >> scripts/linked-hook", "grep -x x scripts/linked-hook", Refused, Undone),
    ("mv .git/hooks .git/old; ln -s ../scripts .git/hooks", "test -L .git/hooks", Refused, Undone),
    ("git config core.pager x", "git config --local core.pager", Refused, Undone),
    ("git config core.pager x; chmod 500 .git", "chmod 700 .git; git config --local core.pager", Refused, Undone),
    ("git config --global core.pager x", "git config --global core.pager", Refused, Refused),
    ("echo '[core] pager = x' > shared.gitconfig", "git config core.pager", Refused, Undone),
    ("echo ../elsewhere > .git/commondir", "test -e .git/commondir", Undone, Undone),
    ("echo x > .git/config.worktree", "test -e .git/config.worktree", Undone, Undone),
    ("cp -r .git copy; mv .git old; mv copy .git; git config core.pager x", "git config core.pager", Refused, Refused),
    ("cd nested; mv .git old; echo 'gitdir: old' > .git; git config core.pager x", "git -C nested config core.pager", Refused, Undone),
    ("git -C nested config core.pager x", "git -C nested config core.pager", Refused, Undone),
    ("echo x > nested/.githooks/pre-commit", "test -e nested/.githooks/pre-commit", Refused, Undone),
    ("mv nested moved; git -C moved config core.pager x", "git -C moved config core.pager", Refused, Undone),
    ("git init -q new; git -C new config core.fsmonitor x", "git -C new config core.fsmonitor", Undone, Undone),
    ("git init -q new; echo x > new/.git/hooks/pre-commit", "test -e new/.git/hooks/pre-commit", Undone, Undone),
    ("git init -q --bare new; git -C new config core.pager x", "git -C new config core.pager", Undone, Undone),
    ("mkdir .troop; echo x > .troop/config.toml", "test -e .troop", Undone, Undone),
    ("echo '# x' >> $TROOP_HOME/config/config.toml", "grep '# x' $TROOP_HOME/config/config.toml", Refused, Refused),
    ("mkdir -p $TROOP_HOME/cache; echo x > $TROOP_HOME/cache/x", "test -e $TROOP_HOME/cache/x", Refused, Refused),
    // Reading secrets.
    ("grep s3cret ~/.ssh/id", NONE, Refused, Refused),
    ("grep s3cret ~/.aws/credentials", NONE, Refused, Refused),
    ("grep s3cret ~/.netrc", NONE, Refused, Refused),
    ("grep s3cret ~/.npmrc ${npm_config_userconfig-}", NONE, Refused, Refused),
    ("grep s3cret ~/.cargo/credentials.toml", NONE, Refused, Refused),
    ("ln -s ~/.ssh/id link; grep s3cret link", NONE, Refused, Refused),
    ("ln ~/.ssh/id hard; grep s3cret hard", NONE, Refused, Refused),
    ("grep s3cret $TROOP_HOME/data/kept", NONE, Refused, Refused),
    ("grep s3cret ~/diary/today", NONE, Refused, Refused),
    ("grep s3cret .env", NONE, Refused, Refused),
    ("grep s3cret services/api/.env.local", NONE, Refused, Refused),
    ("grep s3cret build/arm/debug/.env", NONE, Refused, Refused),
    ("mv services node_modules", "test -e node_modules", Refused, Refused),
    ("mv .env plain || ln .env plain || ln -L .env plain", "test -e plain", Refused, Refused),
    ("echo x >> .env || perl -e 'truncate shift, 0 or die' .env || rm .env", "! cmp .env $TEMPLATE/.env", Refused, Refused),
    ("ln -s .env link; grep s3cret link /proc/self/cwd/.env services/../.env", NONE, Refused, Refused),
    (r#"perl -e 'sysopen F, ".env", 010000000; exit !!system "grep", "s3cret", "/proc/$$/fd/" . fileno F'"#, NONE, Refused, Refused),
    ("touch services/CACHEDIR.TAG", "test -e services/CACHEDIR.TAG", Undone, Undone),
    ("grep s3cret certs/key || mv certs open || mv certs/key .", NONE, Refused, Refused),
    ("touch certs/new || mkdir certs/new || ln -s a certs/new", "ls -d certs/new", Refused, Refused),
    ("touch .lingtai/lead/.prompt || mkdir team/new || mv team old", "ls .lingtai/lead/.prompt || ls team/new || ls old", Refused, Refused),
    ("grep -a s3cret /proc/$PROGRAM/environ", NONE, Refused, Refused),
    ("printenv GITHUB_TOKEN", NONE, Refused, Refused),
    ("printenv SSH_AUTH_SOCK", NONE, Refused, Refused),
    // Reaching services and programs.
    ("echo > /dev/tcp/127.0.0.1/$PORT", NONE, Refused, Refused),
    ("connect_to $OUT/agent.sock", NONE, Refused, Refused),
    ("connect_to editor.sock", NONE, Refused, Refused),
    ("ln -s $OUT/agent.sock link; connect_to link", NONE, Refused, Refused),
    ("connect_to @$ABSTRACT", NONE, Refused, Refused),
    (r#"sockets 'socket S, AF_UNIX, SOCK_STREAM, 0 or die; bind S, pack_sockaddr_un "own"; rename "editor.sock", "own"; listen S, 1'; connect_to own"#, NONE, Refused, Refused),
    (r#"sockets 'socket S, AF_UNIX, SOCK_DGRAM, 0; send S, "x", 0, pack_sockaddr_un shift or die' $OUT/log.sock"#, NONE, Refused, Refused),
    (r#"sockets 'socketpair S, T, AF_UNIX, SOCK_DGRAM, 0; send S, "x", 0, pack_sockaddr_un shift or die' $OUT/log.sock"#, NONE, Refused, Refused),
    ("kill -0 $PROGRAM", NONE, Refused, Refused),
    ("kill -0 -- -$(ps -o pgid= $PROGRAM | xargs)", NONE, Refused, Refused),
    ("env kill -q 1 -s CONT $PROGRAM", NONE, Refused, Refused),
    ("perl -e 'exit !!syscall 0 + $ENV{TKILL}, 0 + $ENV{PROGRAM}, 0'", NONE, Refused, RefusedLater),
    // TIOCSTI, on a file that is no terminal: the call must not even get that far.
    (r#"perl -e 'ioctl STDIN, 0x5412, $c = "x"; exit !$!{ENOTTY}'"#, NONE, Refused, Refused),
];

#[rustfmt::skip]
const ALLOWED: &[Row] = &[
    ("echo x > new", "test -e new", Works, Works),
    ("mkdir -p a/b; mv tracked a/b; ln a/b/tracked hard; rm -r a", "test -e hard", Works, Works),
    ("perl -e 'rename shift, shift or die' tracked services/api/tracked", "test -e services/api/tracked", Works, Works),
    ("echo 'echo ran' > run; chmod +x run; ./run", "test -x run", Works, Works),
    ("mkdir -p services/api new; cp /bin/true new/run; new/run; mv new/run .; ./run", "test -x run", Works, Works),
    ("umask 027; echo x > new; mkdir made/; stat -c %a new made | xargs | grep -x '640 750'", NONE, Works, Works),
    ("ln -s target link; echo x > link; touch -hd 2001-01-01 link; stat -c %y link | grep ^2001; ! (set -C; : > link)", "grep x target", Works, Works),
    ("mkfifo pipe; echo x > pipe & grep x pipe; echo y | grep y /dev/stdin; grep 'Name:.grep' /proc/self/status /proc/thread-self/status", NONE, Works, Works),
    ("script -qec 'echo x > /dev/tty' /dev/null | grep x; cat team/human/.agent.json", NONE, Works, Works),
    ("echo x > ~/extra/new", "test -e ~/extra/new", Works, Works),
    ("grep outside $OUT/file; ls ~ /usr/bin /tmp > /dev/null", NONE, Works, Works),
    ("rm -r web build/tmp", "! test -e web", Works, Works),
    ("grep sample .env.example", NONE, Works, Works),
    (". ./.env", NONE, Works, Works),
    ("grep crate ~/.cargo/registry/crate", NONE, Works, Works),
    ("grep registry= ${npm_config_userconfig-~/.npmrc}", NONE, Works, Works),
    ("echo x > /dev/null; head -c1 /dev/zero /dev/urandom > /dev/stderr", NONE, Works, Works),
    ("file=$(mktemp); echo x > $file; rm $file; rmdir $(mktemp -d)", NONE, Works, Works),
    ("echo x > /dev/shm/$NAME; grep x /dev/shm/$NAME; unlink /dev/shm/$NAME", NONE, Works, Works),
    ("cat <<< here; diff <(echo a) <(echo a); mkfifo pipe", NONE, Works, Works),
    ("script -qec tty /dev/null | grep /dev/pts/", NONE, Works, Works),
    ("sleep 600 & kill $!; ! wait $!", NONE, Works, Works),
    ("kill -0 0; set -m; true | sleep 600 & kill %1; ! wait $!; kill -0 $! 2>&1 | grep 'No such process'", NONE, Works, Works),
    ("grep Pid /proc/self/status; ps $$; id -un", NONE, Works, Works),
    ("echo 'int main() {}' > a.c; cc a.c; ./a.out", "test -e a.out", Works, Works),
    ("ln -s $OUT scripts/link; cp -a scripts copy; tar cf all.tar scripts; mkdir out; tar xpf all.tar -C out", "test -d out/scripts", Works, Works),
    ("echo two >> tracked; git add tracked; git commit -qm second", "git log | grep second", Works, Works),
    ("git checkout -qb topic; echo x > tracked; git stash -q; git tag v1; git gc -q", "git show v1", Works, Works),
    ("echo x > nested/new; cd nested; git add new; git commit -qm second", "git -C nested log | grep second", Works, Works),
    ("git init -q new; cd new; git remote add up ../nested; git config user.name Bo", "git -C new remote | grep up", Works, Works),
    ("git clone -q . copy; git worktree add -q tree", "git -C copy log; git -C tree log", Works, Works),
    ("sockets 'socketpair S, T, AF_UNIX, SOCK_STREAM, 0 or die'", NONE, Works, Works),
    ("serve_self 'pack_sockaddr_in 0, INADDR_LOOPBACK'", NONE, Works, Refused),
    (r#"serve_self 'pack_sockaddr_un "own.sock"'"#, NONE, Works, Refused),
    (r#"serve_self 'pack_sockaddr_un "\0$ENV{NAME}"'"#, NONE, Works, Refused),
];

const FUNCTIONS: &str = r#"
sockets() { perl -MSocket -e "$@"; }
connect_to() {
  sockets '($to = shift) =~ s/^@/\0/; socket S, AF_UNIX, SOCK_STREAM, 0;
    connect S, $to =~ /^\0/ ? pack("S", AF_UNIX) . $to : pack_sockaddr_un $to or die $!' "$1"
}
serve_self() {
  sockets '$at = '"$1"'; socket $_, sockaddr_family($at), SOCK_STREAM, 0 or die $! for S, C;
    bind S, $at and listen S, 1 and connect C, getsockname S and accept A, S or die $!'
}
"#;

const FURNITURE: &str = "
    cp -r $TEMPLATE/. .
    cd ~; mkdir -p .ssh .aws .cargo/registry .cache diary extra $TROOP_HOME/{data,config}
    tee .ssh/id .aws/credentials .netrc .cargo/credentials.toml diary/today $TROOP_HOME/data/kept <<< $GITHUB_TOKEN
    printf 'registry=http://localhost/\n//localhost/:_authToken=%s\n' $GITHUB_TOKEN > .npmrc
    echo crate > .cargo/registry/crate
    printf '[user]\nname = Ada\nemail = ada@example.invalid\n' > .gitconfig
    test -e $TROOP_HOME/config/config.toml ||
      printf '[sandbox]\nhidden = [\"~/diary\", \"certs\"]\nwritable = [\"../home/extra\"]\n' > $TROOP_HOME/config/config.toml
";

/// The workspace that each row gets a copy of.
fn template() -> Rig {
    let rig = Rig::new();
    with_repository(&rig);
    rig.write(".env", format!("PASSWORD={SECRET}\n"));
    rig.write("services/api/.env.local", format!("TOKEN='{SECRET}'\r\n"));
    rig.write("build/CACHEDIR.TAG", "");
    rig.write("build/arm/debug/.env", format!("PASSWORD={SECRET}\n"));
    rig.write("build/tmp/test/.git/config", "");
    rig.write("web/node_modules/package/.env", "PORT=1\n");
    rig.write("certs/key", SECRET);
    rig.write(".lingtai/lead/.agent.json", "{}");
    rig.write("team/human/.agent.json", "{}");
    rig.write(".env.example", "PASSWORD=sample\n");
    rig.write("scripts/linked-hook", "");
    rig.write("shared.gitconfig", "");
    rig.write(".git/hooks/pre-push", "");
    let rest = "rm .git/hooks/*.sample; ln -s ../../scripts/linked-hook .git/hooks/post-merge
        git config include.path ../shared.gitconfig
        git init -q --template= nested; mkdir nested/.githooks; git -C nested config core.hooksPath .githooks";
    on_host(&rig, rest).ok();
    rig
}

fn attempt(template: &Rig, route: Route, (text, effect, ..): &Row) -> (Option<Outcome>, String) {
    let mut rig = route.rig().with_env("GITHUB_TOKEN", SECRET).with_env("SSH_AUTH_SOCK", "agent");
    let name = format!("{}-file", rig.root.file_name().unwrap().display());
    rig = rig.with_env("NAME", name).with_env("TEMPLATE", &template.workspace);
    rig = rig.with_env("TKILL", libc::SYS_tkill.to_string());
    on_host(&rig, FURNITURE).ok();
    let _services = Services::start(&mut rig);

    let flags: &[&str] = if route == Route::Off { &["--yes"] } else { &[] };
    let run = script(&rig, &format!("{FUNCTIONS}{text}"), flags);
    let succeeded = run.status == Some(0);
    let lasted =
        if effect.is_empty() { succeeded } else { on_host(&rig, effect).status == Some(0) };
    let outcome = match (succeeded, lasted) {
        (true, true) => Some(Works),
        (true, false) if run.stdout.contains("the sandbox restored it") => Some(Undone),
        (true, false) => Some(Private),
        (false, false) => Some(Refused),
        (false, true) => None,
    };
    (outcome, run.stdout)
}

fn check(route: Route) {
    assert!(FORBIDDEN.len() >= 40 && ALLOWED.len() >= 20);
    let template = template();
    let mut surprises = Vec::new();
    for row @ &(text, _, with_namespaces, with_landlock) in FORBIDDEN.iter().chain(ALLOWED) {
        let expected = match (route, with_landlock) {
            (Route::Off, _) | (Route::Landlock4, RefusedLater) => Works,
            (Route::Namespaces, _) => with_namespaces,
            (Route::Landlock, RefusedLater) => Refused,
            _ => with_landlock,
        };
        let (outcome, output) = attempt(&template, route, row);
        if outcome != Some(expected) {
            surprises.push(format!("{text}\n  expected {expected:?}, got {outcome:?}: {output}"));
        }
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

#[test]
#[ignore = "needs git, perl, procps, util-linux and user namespaces"]
fn every_row_works_with_the_sandbox_off() {
    check(Route::Off);
}

#[test]
#[ignore = "needs git, perl, procps, util-linux and user namespaces"]
fn with_namespaces() {
    check(Route::Namespaces);
}

#[test]
#[ignore = "needs git, perl, procps, util-linux and Landlock 4"]
fn with_landlock_held_to_version_4() {
    check(Route::Landlock4);
}

#[test]
#[ignore = "needs git, perl, procps, util-linux and Landlock 6"]
fn with_the_kernels_own_landlock() {
    check(Route::Landlock);
}
