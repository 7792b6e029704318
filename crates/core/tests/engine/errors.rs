//! Mistakes are named, with their place.

use tritonia_core::internal::{check_all, interpreted};
use tritonia_core::{
    Convolution, DType, ErrorKind, Result, Tensor, Window, checked, compile, grad, jvp, scan, vmap,
};

use crate::support::{assert_fails, assert_is, assert_refused, counting, vector};

#[test]
fn wrong_shapes_and_types_name_the_operation_and_its_operands() {
    let (x, grid) = (counting(&[2, 3]), counting(&[1, 2, 4]));
    assert_refused(|| &x + counting(&[4]), &["`+`", "[2, 3]", "[4]"]);
    assert_refused(|| &x * x.cast(DType::F32), &["`*`", "f64", "f32", "cast"]);
    assert_refused(|| x.matmul(&x), &["matmul", "[2, 3] by [2, 3]"]);
    assert_refused(|| x.reshape([4, -1]), &["reshape", "[2, 3]", "[4, -1]"]);
    assert_refused(|| x.softmax(2), &["softmax", "no axis 2"]);
    assert_refused(|| x.squeeze(0), &["squeeze", "length 1"]);
    assert_refused(|| x.slice(1, 2..5), &["slice", "length 3"]);
    assert_refused(|| x.cast(DType::I64).exp(), &["exp", "i64"]);
    assert_refused(|| x.cast(DType::I64) * 0.5, &["0.5", "i64"]);
    assert_refused(
        || grid.conv(&counting(&[1, 3, 2]), &Convolution::new()),
        &["conv", "[1, 2, 4]", "[1, 3, 2]"],
    );
    assert_refused(
        || grid.conv(&counting(&[1, 2, 5]), &Convolution::new()),
        &["spans 5", "length 4"],
    );
    assert_refused(|| grid.max_pool(&Window::new([2, 2])), &["max_pool", "2 entries for 1 axes"]);
    assert_refused(|| grid.avg_pool(&Window::new(2).stride(0)), &["stride"]);
    assert_refused(|| Tensor::zeros([1usize << 40, 1 << 40], DType::F32), &["2^48"]);
    assert_fails(Tensor::new(&[1.0; 5], [2, 3]), &["5 values", "[2, 3]"]);
    assert_fails(x.to_vec::<f32>(), &["f64[2, 3]", "f32"]);
}

#[test]
fn an_error_inside_a_transform_points_at_the_callers_line() {
    let (error, line) = (grad(&counting(&[2, 3]), |x| Ok(x.matmul(x).sum())).unwrap_err(), line!());
    assert!(format!("{error:?}").contains(&format!("{}:{line}", file!())), "{error:?}");
}

#[test]
#[should_panic(expected = "shapes [2] and [3] do not broadcast")]
fn an_eager_mistake_panics_with_its_message() {
    let _ = counting(&[2]) + counting(&[3]);
}

#[test]
fn an_index_out_of_range_is_an_error_also_within_tiles() {
    let mut indices = vec![0i64; 50_000];
    (indices[30_000], indices[45_000]) = (7, -1);
    let (table, indices) = (counting(&[3, 8]), Tensor::vector(&indices));
    assert_fails(
        compile(|| Ok(table.take(0, &indices).sin().cos().sum())),
        &["index 7", "length 3"],
    );
    assert_refused(|| Tensor::vector(&[-1i64]).one_hot(3), &["index -1"]);
}

#[test]
fn traced_values_cannot_be_read_or_escape() {
    let x = vector(&[1.0, 2.0]);
    assert_fails(grad(&x, |x| Ok(x.sum() * x.sum().item()?)), &["traced"]);
    let mut kept = None;
    grad(&x, |x| Ok(kept.insert(x * 2).sum())).unwrap();
    assert_refused(|| kept.unwrap() + 1, &["escaped"]);
    let leak = || {
        let mut kept = None;
        vmap(&x, |item| Ok(kept.insert(item * 2).clone()))?;
        Ok(kept)
    };
    assert_fails(compile(leak), &["escaped", "vmap"]);
    assert_is(&(&x + 1), &[2], &[2.0, 3.0]);
}

#[test]
fn transforms_check_their_arguments() {
    let x = counting(&[2, 3]);
    assert_fails(grad(&x, |x| Ok(x.clone())), &["one floating-point number", "[2, 3]"]);
    assert_fails(
        grad(&x.cast(DType::I64), |x| Ok(x.cast(DType::F64).sum())),
        &["cannot differentiate by i64"],
    );
    assert_fails(jvp(&x, &counting(&[3]), |x| Ok(x.sum())), &["jvp", "direction", "[3]"]);
    assert_fails(vmap(&[x.clone(), counting(&[3])], |x| Ok(x.clone())), &["vmap", "length 2"]);
    assert_fails(scan(&x, &x, |state, _| Ok((state.sum(), ()))), &["scan", "next state"]);
}

#[test]
fn a_tensor_filled_in_place_checks_its_size_first() -> Result<()> {
    let ones = |shape: &[usize]| {
        tritonia_core::internal::filled(DType::Bool, shape, |bytes| {
            bytes.fill(1);
            Ok(())
        })
    };
    assert_eq!(ones(&[1, 2])?.to_vec::<bool>()?, [true, true]);
    assert_fails(ones(&[usize::MAX, 2]), &["not enough memory"]);
    Ok(())
}

#[test]
fn a_check_of_values_names_the_first_that_fails() -> Result<()> {
    let roots = |x: &Tensor| {
        compile(|| {
            let details = [&x.cast(DType::I64), &Tensor::from_dim(x.dim(0), DType::I64)];
            let valid = check_all(&x.greater_equal(0), "value {0} of {2} is {1}", &details)?;
            Ok(valid.select(x.sqrt(), f64::NAN))
        })
    };
    let (good, bad) = (Tensor::vector(&[4.0, 1.0]), Tensor::vector(&[4.0, -2.0, -3.0]));
    assert_eq!(grad(&good, |x| Ok(roots(x)?.sum()))?.to_vec::<f64>()?, [0.25, 0.5]);
    assert_eq!(roots(&Tensor::vector::<f64>(&[]))?.shape(), [0]);
    let rows = Tensor::matrix(&[[1.0, 2.0, 3.0], [1.0, 2.0, -7.0]]);
    let refusals = || {
        assert_fails(roots(&bad), &["value 1 of 3 is -2"]);
        assert_fails(grad(&bad, |x| Ok(roots(x)?.sum())), &["value 1 of 3 is -2"]);
        assert_fails(vmap(&rows, roots), &["value 2 of 3 is -7"]);
    };
    refusals();
    interpreted(refusals);
    Ok(())
}

#[test]
fn an_error_has_the_kind_of_its_cause() {
    let (x, indices) = (counting(&[2, 3]), Tensor::vector(&[2i64]));
    let kind = |operation: &dyn Fn() -> Tensor| checked(|| Ok(operation())).unwrap_err().kind();
    assert_eq!(kind(&|| x.matmul(&x)), ErrorKind::Shape);
    assert_eq!(kind(&|| x.cast(DType::I64).exp()), ErrorKind::Shape);
    assert_eq!(kind(&|| x.take(0, &indices)), ErrorKind::Index);
    assert_eq!(interpreted(|| kind(&|| x.take(0, &indices))), ErrorKind::Index);
    assert_eq!(kind(&|| Tensor::zeros([1usize << 44], DType::F64)), ErrorKind::OutOfMemory);
    let check = check_all(&Tensor::vector(&[false]), "refused", &[]);
    assert_eq!(check.unwrap_err().kind(), ErrorKind::Invalid);
}
