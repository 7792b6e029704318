//! Meshes. The files beside this one were written by Gmsh 4.15: a 2 x 1 plate of quadratic triangles,
//! and a 2 x 1 x 3 block of prisms.

use std::path::{Path, PathBuf};

use tritonia_io::formats::meshes::{Hull, Mesh};

const PLATES: [&str; 4] =
    ["plate_41.msh", "plate_41_binary.msh", "plate_22.msh", "plate_22_binary.msh"];
const BLOCKS: [&str; 3] = ["block_41.msh", "block.stl", "block_binary.stl"];

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/meshes").join(name)
}

fn hull_of(name: &str, bytes: &[u8]) -> Result<Hull, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    Mesh::read(&folder.path().join(name))
        .and_then(|mesh| mesh.hull())
        .map_err(|error| error.to_string())
}

/// The length or the area of the facets in a group, or of all.
fn measure(hull: &Hull, group: Option<&str>) -> f64 {
    let patches = hull
        .patches
        .iter()
        .filter(|own| group.is_none_or(|name| own.0.iter().any(|own| own == name)));
    let of_facet = |facet: &Vec<usize>| {
        let edge = |to: usize| {
            Vec::from_iter(
                hull.vertices[facet[to]].iter().zip(&hull.vertices[facet[0]]).map(|(a, b)| a - b),
            )
        };
        let dot = |a: usize, b: usize| edge(a).iter().zip(edge(b)).map(|(a, b)| a * b).sum::<f64>();
        if facet.len() == 2 {
            dot(1, 1).sqrt()
        } else {
            0.5 * (dot(1, 1) * dot(2, 2) - dot(1, 2).powi(2)).sqrt()
        }
    };
    (1e5 * patches.flat_map(|own| &own.1).map(of_facet).sum::<f64>()).round() / 1e5
}

#[test]
fn every_form_of_a_mesh_gives_its_boundary_and_groups() {
    for name in PLATES {
        let hull = Mesh::read(&fixture(name)).unwrap().hull().unwrap();
        let lengths = [None, Some("cold end"), Some("7"), Some("ends"), Some("plate")];
        assert_eq!(lengths.map(|group| measure(&hull, group)), [6.0, 1.0, 1.0, 2.0, 0.0], "{name}");
    }
    for name in BLOCKS {
        let hull = Mesh::read(&fixture(name)).unwrap().hull().unwrap();
        assert_eq!(measure(&hull, None), 22.0, "{name}");
        assert_eq!(measure(&hull, Some("base")), if name.ends_with("msh") { 2.0 } else { 0.0 });
    }
}

#[test]
fn text_that_an_editor_has_saved_again_is_the_same_mesh() {
    for name in ["plate_41.msh", "plate_22.msh", "block.stl"] {
        let text = std::fs::read_to_string(fixture(name)).unwrap();
        let expected = measure(&hull_of(name, text.as_bytes()).unwrap(), None);
        let wide =
            Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
        let others = [
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
            text.trim_end().into(),
            text.replace('\n', " \n\n"),
        ];
        for bytes in others.map(String::into_bytes).into_iter().chain([wide]) {
            assert_eq!(
                hull_of(name, &bytes).map(|hull| measure(&hull, None)),
                Ok(expected),
                "{name}"
            );
        }
    }
}

#[test]
fn a_mesh_that_is_cut_anywhere_says_so() {
    for name in PLATES.into_iter().chain(BLOCKS) {
        let bytes = std::fs::read(fixture(name)).unwrap();
        for length in (40..bytes.len() - 30).step_by(37) {
            let message = hull_of(name, &bytes[..length]).unwrap_err();
            assert!(message.contains("cut short") && message.contains(name), "{length}: {message}");
        }
    }
}

#[test]
fn damage_gives_an_error_or_a_mesh() {
    let (mut rng, mut refused) = (tritonia::Rng::new(0), 0);
    for name in PLATES.into_iter().chain(BLOCKS) {
        let bytes = std::fs::read(fixture(name)).unwrap();
        for _ in 0..100 {
            let mut own = bytes.clone();
            own[rng.below(bytes.len())] = b"9-\n\xff\0e"[rng.below(6)];
            refused += usize::from(hull_of(name, &own).is_err());
        }
    }
    assert!(refused > 100, "{refused}");
}

#[test]
fn a_surface_with_a_gap_is_open() {
    let text = std::fs::read_to_string(fixture("block.stl")).unwrap();
    let (start, end) = (text.find("facet normal").unwrap(), text.find("endfacet").unwrap() + 8);
    let message =
        hull_of("gap.stl", [&text[..start], &text[end..]].concat().as_bytes()).unwrap_err();
    assert!(message.contains("open") && message.contains("3 edges"), "{message}");
    assert!(
        hull_of("fluent.msh", b"(0 \"Grid\")\n(2 3)\n").unwrap_err().contains("not a mesh of Gmsh")
    );
}
