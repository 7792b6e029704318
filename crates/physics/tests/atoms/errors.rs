//! Each failure has its kind, and keeps its cause, through readers, models and training.

use std::error::Error as _;
use std::{fmt, io};

use tritonia::data::{Batch, Dataset, Loader};
use tritonia::formats::{self, ReadOptions, Table};
use tritonia::loss::{Mse, SkipMissing};
use tritonia::nn::{Blueprint, Context, Forward, Linear, Module, Sequential};
use tritonia::optim::{Adam, Optimiser};
use tritonia::physics::atoms::{Labels, Potential};
use tritonia::train::Trainer;
use tritonia::{DType, Error, ErrorKind, Input, Program, Result, Rng, Tensor};

fn linear() -> Linear {
    Linear::new(3, 1, DType::F64, &mut Rng::new(1)).unwrap()
}

fn program() -> Program {
    Program::trace(&linear(), &[Input::new("x", [2, 3], DType::F64).free(0, "batch")]).unwrap()
}

fn zeros(shape: [usize; 2]) -> Tensor {
    Tensor::zeros(shape, DType::F64)
}

#[track_caller]
fn assert_caused_by<Cause: std::error::Error + 'static>(error: Option<Error>, kind: ErrorKind) {
    let error = error.expect("an error");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.source().is_some_and(|source| source.is::<Cause>()), "{error} lacks its cause");
}

#[test]
fn a_missing_file_is_not_found_by_every_reader() -> Result<()> {
    let (folder, options, loader) = (tempfile::tempdir()?, ReadOptions::new(), Loader::new());
    let (absent, list) = (&folder.path().join("absent"), folder.path().join("list.csv"));
    std::fs::write(&list, "file,y\nabsent,1.5\n")?;
    for error in [
        formats::read_array(absent, &options).err(),
        formats::describe_data(absent, &options).err(),
        formats::read_grid(absent).err(),
        formats::read_xyz(absent).err(),
        formats::load_athena_with_state(absent).err(),
        formats::load_weights(&mut linear(), absent).err(),
        Table::read(absent, &options).err(),
        Program::load(absent).err(),
        Potential::load(absent).err(),
        Labels::new().read(absent).err(),
        loader.open(absent).err(),
        loader.open(folder.path().join("*.npy")).err(),
        loader.sample(absent).err(),
        loader.files([absent]).err(),
        loader.list(absent, "file").err(),
        loader.list(list, "file").err(),
    ] {
        assert_caused_by::<io::Error>(error, ErrorKind::NotFound);
    }
    Ok(())
}

#[test]
fn a_file_that_cannot_be_written_is_an_io_error() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [array, frames, model, onnx] = ["a.npy", "a.xyz", "a.safetensors", "a.onnx"].map(|name| {
        std::fs::create_dir(folder.path().join(name)).unwrap();
        folder.path().join(name)
    });
    for error in [
        formats::write_array(array, &zeros([1, 1])).err(),
        formats::write_xyz(frames, &[]).err(),
        program().save(model).err(),
        program().save(onnx).err(),
    ] {
        assert_caused_by::<io::Error>(error, ErrorKind::Io);
    }
    Ok(())
}

#[test]
fn a_damaged_file_is_invalid_and_keeps_its_decoder_s_error() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (model, packed) = (folder.path().join("a.json"), folder.path().join("a.npy.gz"));
    std::fs::write(&model, "{\"irVersion\": 8, \"graph\": {")?;
    assert_caused_by::<serde_json::Error>(Program::load(model).err(), ErrorKind::Invalid);
    formats::write_array(&packed, &zeros([9, 9]))?;
    std::fs::write(&packed, &std::fs::read(&packed)?[..30])?;
    let cut = formats::read_array(packed, &ReadOptions::new());
    assert_caused_by::<io::Error>(cut.err(), ErrorKind::Invalid);
    Ok(())
}

#[test]
fn a_file_that_would_unpack_too_far_is_out_of_memory() -> Result<()> {
    // A zip archive of one empty member, which declares 0x7f00_0000 bytes.
    let sizes = [0, 0, 0, 0, 0, 0, 0, 0x7f, 5, 0, 0, 0];
    let local = [&b"PK\x03\x04\x14\0\0\0\x08"[..], &[0; 9], &sizes, b"a.npy"].concat();
    let listed =
        [&b"PK\x01\x02\x14\0\x14\0\0\0\x08"[..], &[0; 9], &sizes, &[0; 14], b"a.npy"].concat();
    let end = b"PK\x05\x06\0\0\0\0\x01\0\x01\0\x33\0\0\0\x23\0\0\0\0\0";
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.npz");
    std::fs::write(&path, [&local[..], &listed, end].concat())?;
    let error = formats::read_array(path, &ReadOptions::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
    Ok(())
}

#[test]
fn inputs_that_do_not_fit_are_shape_errors() {
    let wide = zeros([2, 4]);
    for error in [
        Sequential::new().then(linear()).forward(&wide, &mut Context::inference()).err(),
        program().run(std::slice::from_ref(&wide)).err(),
        program().run(&[]).err(),
        tritonia::loss::mse(&wide, &zeros([2, 3])).err(),
    ] {
        assert_eq!(error.map(|error| error.kind()), Some(ErrorKind::Shape));
    }
}

/// A user's error, and also a layer and a data set that raise it.
#[derive(Clone, Debug, Module)]
struct Refusal;

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("refused")
    }
}

impl std::error::Error for Refusal {}

impl Forward for Refusal {
    fn forward(&self, _: &Tensor, _: &mut Context) -> Result<Tensor> {
        Err(Error::external(Self))
    }
}

impl Dataset for Refusal {
    fn len(&self) -> usize {
        4
    }

    fn batch(&self, _: &[usize]) -> Result<Batch> {
        Err(Error::external(Self))
    }
}

#[test]
fn a_user_s_own_error_comes_back_with_its_source() -> Result<()> {
    let data = tritonia::data::Arrays::new([zeros([4, 3])], [zeros([4, 1])])?;
    let (part, _) = tritonia::data::split(&Refusal, 0.25, 1)?;
    let mut network = Sequential::new().then(linear()).then(Refusal);
    let loss = |_: &Tensor, _: &Tensor| -> Result<Tensor> { Err(Error::external(Refusal)) };
    let adam = || Optimiser::new(Adam::new(), 0.1);
    let described = Sequential::blueprint().then(Linear::blueprint(2)).then(Refusal);
    for error in [
        Trainer::new(Mse, adam()).fit(&mut linear(), &part).err(),
        Trainer::new(Mse, adam()).fit(&mut network, &data).err(),
        Trainer::new(SkipMissing::new(loss), adam()).fit(&mut linear(), &data).err(),
        Program::trace(&network, &[Input::new("x", [2, 3], DType::F64)]).err(),
        described.build([2, 3], DType::F64, &mut Rng::new(1)).err(),
    ] {
        assert_caused_by::<Refusal>(error, ErrorKind::External);
    }
    Ok(())
}
