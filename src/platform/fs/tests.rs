use std::fs;
use std::os::unix::fs::{MetadataExt, symlink as link};

use rustix::fs::OFlags;

use super::*;

/// A folder with `inside/file` and `outside/file` in it.
fn scene() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let root = resolve(folder.path()).unwrap();
    for name in ["inside", "outside"] {
        fs::create_dir(root.join(name)).unwrap();
        fs::write(root.join(name).join("file"), name).unwrap();
    }
    (folder, root)
}

fn assert_outside_is_untouched(root: &Path) {
    assert_eq!(list(&root.join("outside")).unwrap(), [("file".into(), Kind::File)]);
    assert_eq!(fs::read(root.join("outside/file")).unwrap(), b"outside");
}

#[test]
fn paths_resolve_through_links_that_dangle_and_folders_that_are_missing() {
    let (_folder, root) = scene();
    link("../outside", root.join("inside/door")).unwrap();
    link("door/new/name", root.join("inside/dangling")).unwrap();
    link("loop", root.join("inside/loop")).unwrap();
    let cases = [
        ("inside/door/file", "outside/file"),
        ("inside/door/../new", "new"),
        ("inside/dangling", "outside/new/name"),
        ("inside/missing/../door/new", "outside/new"),
    ];
    for (given, real) in cases {
        assert_eq!(resolve(&root.join(given)).unwrap(), root.join(real));
    }
    assert!(resolve(&root.join("inside/loop")).unwrap_err().to_string().contains("loop"));
}

#[test]
fn a_folder_swapped_for_a_link_leads_nowhere() {
    let (_folder, root) = scene();
    let path = root.join("inside/file");
    assert!(os::open_stepwise(&path, OFlags::RDONLY).is_ok());
    let draft = Draft::new(&path, &b"new"[..], None).unwrap();
    fs::rename(root.join("inside"), root.join("moved")).unwrap();
    link("outside", root.join("inside")).unwrap();

    assert!(open(&path).is_err());
    assert!(os::open_stepwise(&path, OFlags::RDONLY).is_err());
    assert!(kind(&path).is_err());
    assert!(list(&root.join("inside")).is_err());
    assert!(replace(&path, &b"new"[..], None).is_err());
    assert!(symlink(&path, "anywhere".as_ref()).is_err());
    assert!(remove_file(&path).is_err());
    assert!(create_folders(&root.join("inside/new")).is_err());
    draft.commit().unwrap();
    assert_eq!(fs::read(root.join("moved/file")).unwrap(), b"new");
    assert_outside_is_untouched(&root);
}

#[test]
fn a_file_swapped_for_a_link_leads_nowhere() {
    let (_folder, root) = scene();
    let path = root.join("inside/file");
    symlink(&path, "../outside/file".as_ref()).unwrap();
    assert!(open(&path).is_err());
    assert!(os::open_stepwise(&path, OFlags::RDONLY).is_err());
    replace(&path, &b"new"[..], Some(0o640)).unwrap();
    assert_eq!(path.symlink_metadata().unwrap().mode(), 0o100_640);
    assert_outside_is_untouched(&root);
}

#[test]
#[ignore = "needs root and a file system with extended attributes"]
fn a_replaced_file_keeps_its_owner_and_attributes() {
    let (_folder, root) = scene();
    let path = root.join("inside/file");
    std::os::unix::fs::chown(&path, Some(4321), Some(8765)).unwrap();
    rustix::fs::setxattr(&path, "user.tag", b"kept", rustix::fs::XattrFlags::empty()).unwrap();
    replace(&path, &b"new"[..], None).unwrap();
    let (metadata, mut value) = (path.metadata().unwrap(), [0; 4]);
    rustix::fs::getxattr(&path, "user.tag", &mut value[..]).unwrap();
    assert_eq!((metadata.uid(), metadata.gid(), &value), (4321, 8765, b"kept"));
}
