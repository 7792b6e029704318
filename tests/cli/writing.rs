//! Where a command's output goes, and in what form.

use std::io::Read;

use crate::folder::Folder;

#[test]
fn a_name_that_ends_in_gz_is_gzipped() {
    let folder = Folder::with_regression();
    folder.run("train job.toml --out run");
    folder.write_hydrogen("kind = 'schnet', features = 4");
    folder.run("train a.toml --out potential --set train.epochs=0");
    for line in [
        "convert x.npy out.npy",
        "convert x.npy out.csv",
        "convert run/model.safetensors out.onnx",
        "convert run/model.safetensors out.safetensors",
        "convert potential/model.safetensors potential.safetensors",
        "predict potential/model.safetensors a.xyz -o out.xyz",
    ] {
        folder.run(line);
        let name = line.rsplit(' ').next().unwrap();
        for ending in ["gz", "GZ"] {
            folder.run(&format!("{line}.{ending}"));
            let (packed, mut plain) = (folder.bytes(&format!("{name}.{ending}")), Vec::new());
            flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut plain).unwrap();
            assert!(plain == folder.bytes(name), "{line}");
        }
        folder.run(&format!("inspect {name}.gz"));
    }
}

#[cfg(unix)]
mod links {
    use std::fs::{self, File, Permissions};
    use std::io::Write;
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

    use crate::folder::Folder;

    #[test]
    fn a_file_is_written_through_links_that_lead_to_none_yet() {
        let folder = Folder::with_regression();
        folder.write("scratch/other", "");
        symlink("scratch/step.npy", folder.path("out.npy")).unwrap();
        symlink("new.npy", folder.path("scratch/step.npy")).unwrap();
        folder.run("convert x.npy out.npy");
        assert!(folder.bytes("scratch/new.npy") == folder.bytes("x.npy"));
        assert!(folder.path("out.npy").is_symlink());
        symlink("circle.npy", folder.path("circle.npy")).unwrap();
        folder.refuses("convert x.npy circle.npy", &["circle.npy", "links"]);

        folder.write("run/other", "");
        symlink("../scratch/model", folder.path("run/model.safetensors")).unwrap();
        folder.run("train job.toml --out run");
        let first = folder.bytes("scratch/model");
        folder.run("train job.toml --out run --overwrite --set seed=1");
        assert!(folder.bytes("scratch/model") != first);
    }

    #[test]
    fn a_replaced_file_keeps_its_group_and_permissions() {
        let folder = Folder::with_regression();
        let lines = ["convert x.npy out.npy", "train job.toml --out run --overwrite"];
        for (line, name) in lines.into_iter().zip(["out.npy", "run/model.safetensors"]) {
            folder.run(line);
            let path = folder.path(name);
            // Root may choose any group, and others one that they are in.
            (1..1000).find(|&group| chown(&path, None, Some(group)).is_ok());
            fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
            let before = path.metadata().unwrap();
            folder.run(line);
            let after = path.metadata().unwrap();
            assert_ne!(after.ino(), before.ino());
            assert_eq!((after.gid(), after.mode()), (before.gid(), before.mode()));
        }
    }

    #[test]
    fn a_link_to_standard_output_adds_to_a_log() {
        let folder = Folder::with_regression();
        folder.run("convert y.npy plain.csv");
        symlink("/dev/stdout", folder.path("out.csv")).unwrap();
        let mut log = File::create(folder.path("log")).unwrap();
        log.write_all(b"before\n").unwrap();
        let mut command = folder.command("convert y.npy out.csv");
        assert!(command.stdout(log.try_clone().unwrap()).status().unwrap().success());
        log.write_all(b"after\n").unwrap();
        let table = folder.bytes("plain.csv");
        assert!(folder.bytes("log") == [b"before\n", &table[..], b"after\n"].concat());
        assert!(folder.run("convert y.npy out.csv").as_bytes() == table);
    }
}
