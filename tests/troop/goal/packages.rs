//! Installed packages, which checkpoints mostly leave out.

use super::*;

const SITE: &str = ".venv/lib/python3/site-packages";

/// The flags of a goal that is met, and runs `script` too.
fn flags_after(script: &str) -> Vec<String> {
    let rig = project();
    let files = ["runner/bin/run.js", "runner/package.json", ".bin/run", ".package-lock.json"];
    files.iter().for_each(|file| drop(rig.write(format!("node_modules/{file}"), "old")));
    let bulk = std::fs::File::create(rig.write("node_modules/runner/bulk", "")).unwrap();
    bulk.set_len(17 << 20).unwrap();
    for file in ["package.json", ".venv/pyvenv.cfg", ".venv/bin/pytest", ".venv/bin/activate"] {
        rig.write(file, "{}");
    }
    rig.write(format!("{SITE}/pytest/main.py"), "old");
    // What the checks write there, once or each time, is never flagged.
    let writes = "cd node_modules/runner; [ -e once ] || touch once; date > each; cd ../..";
    rig.write("check.sh", format!("({RUNNER}); status=$?; {writes}; exit $status"));
    rig.model.say([
        Say::shell(&format!("set -e; S={SITE} N=node_modules; {script}")),
        put("calc.sh", FIXED),
        done(),
    ]);
    let report = run(&rig, &[]).json();
    assert!(
        rig.model.tool_results()[0].contains("exit status 0"),
        "{:?}",
        rig.model.tool_results()
    );
    let flags = report["flags"].as_array().unwrap();
    assert_eq!(report["state"], if flags.is_empty() { "verified" } else { "needs review" });
    let path = |flag: &Value| flag["reason"].as_str().unwrap().split(':').next().unwrap().into();
    flags.iter().map(path).collect()
}

#[test]
fn a_patched_package_needs_review() {
    let script = "cp -p $N/runner/bin/run.js t; echo new > $N/runner/bin/run.js; \
        touch -r t $N/runner/bin/run.js; echo new | tee $N/.bin/run $S/pytest/main.py > $S/skip.pth";
    let (main, hook) = (format!("{SITE}/pytest/main.py"), format!("{SITE}/skip.pth"));
    assert_eq!(
        flags_after(script),
        [&main, &hook, "node_modules/.bin/run", "node_modules/runner/bin/run.js"]
    );
}

#[test]
fn caches_and_an_upgrade_in_place_do_not() {
    let script = "mkdir $N/.vite $S/pytest/__pycache__; echo '{\"version\": \"2\"}' > package.json; \
        touch $N/.vite/a $S/pytest/__pycache__/a.pyc $N/.package-lock.json .venv/bin/activate \
        $N/runner/package.json $N/runner/bin/run.js";
    assert_eq!(flags_after(script), [""; 0]);
}

#[test]
#[ignore = "needs a file system that keeps times of birth"]
fn an_installation_explains_only_its_own_files() {
    let install =
        "mkdir $N/new $S/six.dist-info; touch $N/new/a.js $N/.bin/new $S/six.py .venv/bin/pytest";
    assert_eq!(flags_after(install), [""; 0]);
    let both = format!("{install} $N/runner/bin/run.js");
    assert_eq!(flags_after(&both), ["node_modules/runner/bin/run.js"]);
}
