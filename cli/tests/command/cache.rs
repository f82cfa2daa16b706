//! `falx cache`.

use falx_core::cache::{DiskCache, Key};

use crate::falx;

#[test]
fn the_cache_is_shown_and_cleared() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("größe");
    let run = |arguments: &[&str]| {
        let output =
            falx("cpu").env("FALX_CACHE_DIR", &folder).env("FALX_CACHE_SIZE", "2M").args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().replace(folder.to_str().unwrap(), "FOLDER")
    };
    assert_eq!(run(&["cache"]), "FOLDER holds 0 entries in 0 B, of at most 2 MiB\n");
    DiskCache::new(&folder, 1 << 20).put(&Key::new("test"), &[0; 2032]);
    let shown: serde_json::Value = serde_json::from_str(&run(&["cache", "--json"])).unwrap();
    assert_eq!((&shown["entries"], &shown["bytes"]), (&1.into(), &2048.into()));
    assert_eq!(run(&["cache", "clear"]), "FOLDER held 1 entry in 2 KiB, and is now empty\n");
    assert_eq!(folder.read_dir().unwrap().count(), 0);
}

#[test]
fn a_folder_that_cannot_be_read_is_an_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let output = falx("cpu").env("FALX_CACHE_DIR", file.path()).arg("cache").output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).starts_with("error: cannot read"));
}
