//! The files that are kept in step with the Rust sources.

use std::fs;
use std::path::Path;

const FOLDER: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_header_is_the_one_that_the_sources_give() {
    let (folder, mut fresh) = (Path::new(FOLDER), Vec::new());
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(folder.join("src/lib.rs"));
    builder.generate().unwrap().write(&mut fresh);
    let path = folder.join("include/tritonia.h");
    if std::env::var_os("TRITONIA_WRITE_HEADER").is_some() {
        fs::write(&path, &fresh).unwrap();
    }
    assert!(fs::read(path).unwrap() == fresh, "run this test with TRITONIA_WRITE_HEADER=1");
}

#[test]
fn the_fpm_package_has_this_version() {
    let manifest = fs::read_to_string(Path::new(FOLDER).join("../../fpm.toml")).unwrap();
    assert!(manifest.contains(concat!("version = \"", env!("CARGO_PKG_VERSION"), "\"")));
}
