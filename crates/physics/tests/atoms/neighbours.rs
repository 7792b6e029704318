use tritonia::data::Dataset;
use tritonia::physics::atoms::{Cell, Neighbours};

use super::*;

type Edge = ([usize; 2], Vector);

fn sorted(mut edges: Vec<Edge>) -> Vec<Edge> {
    edges.sort_by_key(|&(pair, vector)| (pair, vector.map(|part| (part * 1e4).round() as i64)));
    edges
}

fn brute_force(positions: &[Vector], cell: &Cell, cutoff: f64, reach: i32) -> Vec<Edge> {
    let mut edges = Vec::new();
    for shift in images(cell, reach) {
        for (receiver, &here) in positions.iter().enumerate() {
            for (sender, &there) in positions.iter().enumerate() {
                let vector = gap(here, add(there, shift));
                if norm(vector) < cutoff && norm(vector) > 0.0 {
                    edges.push(([receiver, sender], vector));
                }
            }
        }
    }
    edges
}

#[track_caller]
fn assert_same(found: &Neighbours, expected: Vec<Edge>) {
    assert!(found.iter().is_sorted_by_key(|([receiver, _], _)| receiver));
    let [(pairs, vectors), (wanted_pairs, wanted)]: [(Vec<_>, Vec<_>); 2] =
        [found.iter().collect(), expected].map(|edges| sorted(edges).into_iter().unzip());
    assert_eq!(pairs, wanted_pairs);
    assert_close(vectors.as_flattened(), wanted.as_flattened(), 1e-9);
}

#[test]
fn any_cell_and_periodicity_agrees_with_brute_force() -> Result<()> {
    let mut rng = Rng::new(0);
    // From many cells in a cut-off to many cut-offs in a cell, and of either hand.
    for (atoms, cutoff, reach) in [(2, 8.0, 6), (8, 3.0, 3), (20, 1.3, 2), (60, 0.7, 1)] {
        for flags in 0..8 {
            let mut vectors = SKEWED.map(|row| row.map(|part| part + 0.4 * rng.fraction()));
            vectors.swap(0, rng.below(3));
            let cell = Cell::new(vectors, [1, 2, 4].map(|bit| flags & bit != 0))?;
            let inside = scattered(atoms, &vectors, &mut rng);
            let expected = brute_force(&inside, &cell, cutoff, reach);
            assert!(flags != 7 || !expected.is_empty());
            let shifts = images(&cell, 9);
            let stray = |&position| add(position, shifts[rng.below(shifts.len())]);
            let unwrapped: Vec<_> = inside.iter().map(stray).collect();
            assert_same(&Neighbours::find(&unwrapped, &cell, cutoff)?, expected);
        }
    }
    Ok(())
}

#[test]
fn a_very_skewed_cell_gives_the_neighbours_of_the_upright_one() -> Result<()> {
    let positions = scattered(4, &SKEWED, &mut Rng::new(1));
    let rows = [[1.0, 0.0, 0.0], [700.0, 1.0, 0.0], [-90.0, 300.0, 1.0]];
    let skewed = Cell::new(rows.map(|row| times(row, &SKEWED)), [true; 3])?;
    let expected = brute_force(&positions, &Cell::new(SKEWED, [true; 3])?, 4.0, 3);
    assert_same(&Neighbours::find(&positions, &skewed, 4.0)?, expected);
    Ok(())
}

#[test]
fn vectors_that_do_not_repeat_may_be_zero_and_do_not_confine() -> Result<()> {
    let positions = scattered(12, &[SKEWED[0], SKEWED[1], [0.0, 0.0, 15.0]], &mut Rng::new(2));
    let slab = Cell::new([SKEWED[0], SKEWED[1], [0.0; 3]], [true, true, false])?;
    let wire = Cell::new([[0.0; 3], SKEWED[1], [0.0; 3]], [false, true, false])?;
    for cell in [slab, wire] {
        let expected = brute_force(&positions, &cell, 3.0, 3);
        assert_same(&Neighbours::find(&positions, &cell, 3.0)?, expected);
        assert_eq!(cell.volume(), None);
    }
    Ok(())
}

#[test]
fn empty_space_takes_no_memory() -> Result<()> {
    let side = 2f64.powi(36);
    let positions = [[0.5, 0.0, 0.0], [side - 0.5, 0.0, 0.0], [side / 2.0; 3], [0.5, 1.0, 0.0]];
    for (cell, edges) in [(cubic(side)?, 4), (Cell::OPEN, 2)] {
        let found = Neighbours::find(&positions, &cell, 1.2)?;
        assert_eq!(found.len(), edges);
        assert_same(&found, brute_force(&positions, &cell, 1.2, 1));
    }
    Ok(())
}

#[test]
fn pairs_at_the_cutoff_are_in_or_out_both_ways() -> Result<()> {
    let site = |at: u8| [at / 16, at / 4 % 4, at % 4].map(|steps| 0.1 * f64::from(steps) + 0.03);
    let edges: Vec<_> =
        Neighbours::find(&Vec::from_iter((0..64).map(site)), &cubic(0.4)?, 0.1)?.iter().collect();
    let back = edges.iter().map(|&([to, from], vector)| ([from, to], vector.map(|part| -part)));
    assert_eq!(sorted(back.collect()), sorted(edges));
    Ok(())
}

#[test]
fn the_number_of_neighbours_has_no_cap() -> Result<()> {
    let positions = scattered(34, &SKEWED, &mut Rng::new(3));
    assert_eq!(Neighbours::find(&positions, &Cell::OPEN, 20.0)?.tensors()[0].shape(), [2, 1122]);
    assert_eq!(Neighbours::find(&[], &Cell::OPEN, 1.0)?.tensors()[0].shape(), [2, 0]);
    Ok(())
}

#[test]
fn no_edge_joins_two_structures_of_a_batch_in_any_order() -> Result<()> {
    let structures =
        [crystal(3, [true; 3], 0)?, crystal(1, [false; 3], 1)?, crystal(4, [false; 3], 2)?];
    let batch = untrained(&painn()?, DType::F64)?.dataset(structures)?.batch(&[2, 0, 1, 0])?;
    let members = [[0; 4].as_slice(), &[1; 3], &[2], &[3; 3]].concat();
    let [senders, receivers] = [0, 1].map(|row| batch.inputs[1].at(0, row).to_vec::<i64>());
    let owners = |atoms: Vec<i64>| Vec::from_iter(atoms.iter().map(|&atom| members[atom as usize]));
    let senders = owners(senders?);
    assert!([0, 1, 3].iter().all(|member| senders.contains(member)));
    assert_eq!(senders, owners(receivers?));
    Ok(())
}

#[test]
fn impossible_searches_are_refused() -> Result<()> {
    let one = [[0.0; 3]];
    for cutoff in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_fails(Neighbours::find(&one, &Cell::OPEN, cutoff), "cut-off must be");
    }
    assert_fails(Neighbours::find(&[one[0], [0.0, f64::NAN, 0.0]], &Cell::OPEN, 1.0), "atom 2");
    assert_fails(Neighbours::find(&[one[0], [1e300; 3]], &Cell::OPEN, 1.0), "atom 2 is too far");
    let in_metres = Cell::new(SKEWED.map(|row| row.map(|part| part * 1e-10)), [true; 3])?;
    assert_fails(Neighbours::find(&one, &in_metres, 5.0), "same unit");
    let flat = [SKEWED[0], SKEWED[1], add(SKEWED[0], SKEWED[1])];
    assert_fails(Cell::new(flat, [true; 3]), "independent");
    assert_fails(Cell::new([[0.0; 3]; 3], [false, true, false]), "not zero");
    Ok(())
}
