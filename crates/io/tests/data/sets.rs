//! Data sets, their sources and their splits.

use tritonia::data::{Arrays, Dataset, Loader, Source, Subset, split, split_by_group};
use tritonia::formats::{ReadOptions, write_array};
use tritonia::{DType, Result, Tensor};

use crate::grids::chgcar;
use crate::support::*;

fn counting(len: usize) -> Result<Arrays> {
    Arrays::new([Tensor::arange(len, DType::F64)], [])
}

#[test]
fn a_batch_holds_the_samples_in_the_order_asked_for() -> Result<()> {
    let x = Tensor::matrix(&[[0., 1.], [2., 3.], [4., 5.]]);
    let data = Arrays::new([x], [Tensor::vector(&[7i64, 8, 9])])?;
    let data = data.with_weights(Tensor::vector(&[0.1, 0.2, 0.3]))?;
    let batch = Subset::new(&data, [2, 1, 0])?.batch(&[0, 2])?;
    assert_eq!(values(&batch.inputs[0]), [4., 5., 0., 1.]);
    assert_eq!(batch.targets[0].to_vec::<i64>()?, [9, 7]);
    assert_eq!(batch.weights.as_ref().map(values), Some(vec![0.3, 0.1]));
    assert_says(data.batch(&[3]), &["no sample 3"]);
    Ok(())
}

#[test]
fn empty_or_mismatched_data_is_named() -> Result<()> {
    let scratch = Scratch::new();
    let x = Loader::new().open(scratch.file("x.csv", "1.5\n2\n3\n"))?;
    let y = Loader::new().open(scratch.file("y.csv", "1.5\n2\n"))?;
    let parts = ["target 1", "y.csv) has 2 samples", "x.csv) has 3"];
    assert_says(Arrays::from_sources([x], [y]), &parts);
    assert_says(Arrays::new([Tensor::new::<f64>(&[], [0, 2])?], []), &["input 1", "no samples"]);
    assert_says(counting(2)?.with_weights(Tensor::vector(&[1.0])), &["weight", "1 samples"]);
    assert_says(Loader::new().open(scratch.path("*.npy")), &["*.npy", "no file matches"]);
    let list = scratch.file("list.csv", "file,y\nlost.npy,1\n");
    assert_says(Loader::new().list(list, "file"), &["list.csv", "lost.npy"]);
    Ok(())
}

#[test]
fn a_split_is_a_partition_that_its_seed_fixes() -> Result<()> {
    let data = counting(50)?;
    let (rest, held) = split(&data, 0.2, 1)?;
    let mut all = [rest.samples(), held.samples()].concat();
    all.sort_unstable();
    assert_eq!((held.len(), all), (10, (0..50).collect()));
    assert_eq!(split(&data, 0.2, 1)?.1.samples(), held.samples());
    assert_ne!(split(&data, 0.2, 2)?.1.samples(), held.samples());
    assert_eq!((split(&data, 1e-9, 1)?.1.len(), split(&data, 0.9999, 1)?.0.len()), (1, 1));
    assert_says(split(&data, 20.0, 1), &["between 0 and 1", "20"]);
    Ok(())
}

#[test]
fn a_split_by_group_keeps_each_group_on_one_side() -> Result<()> {
    let data = counting(60)?;
    for seed in 0..10 {
        let (rest, held) = split_by_group(&data, (0..60).map(|sample| sample % 20), 0.25, seed)?;
        assert_eq!(held.len(), 15);
        assert!(held.samples().iter().all(|a| rest.samples().iter().all(|b| a % 20 != b % 20)));
    }
    assert_says(split_by_group(&data, ["a", "b"], 0.5, 0), &["2 group labels for 60"]);
    assert_says(split_by_group(&data, [0; 60], 0.5, 0), &["2 groups"]);
    Ok(())
}

#[test]
fn a_mapped_file_gives_the_same_batches_in_either_order() -> Result<()> {
    let scratch = Scratch::new();
    let options = ReadOptions::new().dtype(DType::F32).columns([2, 1]);
    let loader = Loader::new().options(options).memory(0);
    for (fortran_order, stored) in [(false, [1i16, 2, 3, 4, 5, 6]), (true, [1, 3, 5, 2, 4, 6])] {
        let file = npy(">i2", fortran_order, "(3, 2)", &stored.map(i16::to_be_bytes).concat());
        let source = loader.open(scratch.file("x.npy", &file))?;
        assert_is(source.take(&[2, 0]), &[2, 2], &[6., 5., 2., 1.]);
        let kept = loader.clone().memory(99).open(scratch.path("x.npy"))?;
        assert_is(kept.take(&[2]), &[1, 2], &[6., 5.]);
        assert_says(loader.open(scratch.file("cut.npy", &file[..file.len() - 1])), &["cut short"]);
    }
    Ok(())
}

#[test]
fn a_pattern_gives_files_in_natural_order_and_keeps_only_its_budget() -> Result<()> {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("[runs]"))?;
    let write = |run: u8, sign: f64| {
        let path = scratch.path(&format!("[runs]/{run}.npy"));
        write_array(path, &Tensor::vector(&[sign * f64::from(run)]))
    };
    [10, 2, 1].into_iter().try_for_each(|run| write(run, 1.0))?;
    let source = Loader::new().memory(16).open(scratch.path("[runs]/*.npy"))?;
    assert_is(source.take(&[2, 0, 1]), &[3, 1], &[10., 1., 2.]);
    // Only the sample beyond the budget is read again.
    [10, 2, 1].into_iter().try_for_each(|run| write(run, -1.0))?;
    assert_is(source.take(&[2, 0, 1]), &[3, 1], &[-10., 1., 2.]);
    write_array(scratch.path("[runs]/10.npy"), &Tensor::vector(&[1.0, 2.0]))?;
    assert_says(source.take(&[2]), &["10.npy has changed"]);
    Ok(())
}

#[test]
fn listed_grids_of_unequal_sizes_come_at_one_spacing_and_density() -> Result<()> {
    let scratch = Scratch::new();
    scratch.file("a/CHGCAR", chgcar([1., 1., 1.], [3, 3, 3], |_| 5.0));
    scratch.file("b/CHGCAR.gz", gzipped(chgcar([2., 1., 1.], [5, 4, 3], |_| 10.0)));
    scratch.file("c/CHGCAR", chgcar([1., 1., 1.], [4, 4, 4], |_| 5.0));
    let list = scratch.file("list.csv", "File;Energy\na/CHGCAR;1,5\nb/CHGCAR.gz;3\nc/CHGCAR;2\n");
    let options = ReadOptions::new().dtype(DType::F32);
    let loader = Loader::new().options(options.clone()).memory(40);
    let grids = loader.clone().spacing(0.5).per_volume(true).list(&list, "file")?;
    let energies = loader.options(options.columns(["energy"])).open(&list)?;
    let data = Arrays::from_sources([grids], [energies])?;

    assert_eq!([0, 1, 2].map(|sample| data.shape_class(sample)), [0, 1, 0]);
    let batch = data.batch(&[2, 0])?;
    assert_is(Ok(batch.inputs[0].clone()), &[2, 1, 2, 2, 2], &[5.0; 16]);
    assert_eq!(values(&batch.targets[0]), [2.0, 1.5]);
    assert_is(Ok(data.batch(&[1])?.inputs[0].clone()), &[1, 1, 2, 2, 4], &[5.0; 16]);
    assert_says(data.batch(&[0, 1]), &["CHGCAR.gz", "share a batch"]);
    Ok(())
}

#[test]
fn samples_in_memory_may_differ_in_size_but_not_in_rank() -> Result<()> {
    let (short, long) = (Tensor::vector(&[1.0]), Tensor::vector(&[2.0, 3.0]));
    assert_is(Source::from_samples([short.clone(), long])?.take(&[1]), &[1, 2], &[2., 3.]);
    assert_says(Source::from_samples([short, Tensor::matrix(&[[1.0]])]), &["sample 1", "rank"]);
    Ok(())
}
