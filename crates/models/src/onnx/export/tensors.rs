//! Tensors and their types, as ONNX writes them.

use tritonia_core::dim::expr::Expr;
use tritonia_core::graph::Type;
use tritonia_core::internal::{Scalar, bytes};
use tritonia_core::{DType, Dim, Result, bail};
use tritonia_learn::nn::Param;

use crate::onnx::mark::Mark;
use crate::onnx::proto::{
    DataType, Dimension, TensorProto, TensorShapeProto, TensorTypeProto, TypeProto, ValueInfoProto,
};

pub(super) fn data_type(dtype: DType) -> Result<DataType> {
    Ok(match dtype {
        DType::F32 => DataType::Float,
        DType::F64 => DataType::Double,
        DType::I64 => DataType::Int64,
        DType::Bool => DataType::Bool,
        _ => bail!("ONNX has no type for {dtype}"),
    })
}

fn raw(data_type: DataType, dims: Vec<i64>, bytes: Vec<u8>) -> TensorProto {
    let raw_data = Some(bytes.into());
    TensorProto { dims, data_type: data_type.into(), raw_data, ..TensorProto::default() }
}

pub(super) fn tensor_proto(name: &str, param: &Param) -> Result<TensorProto> {
    let tensor = param.value();
    let dims = tensor.shape().into_iter().map(|length| length as i64).collect();
    let mut unnamed = raw(data_type(tensor.dtype())?, dims, bytes(tensor)?.to_vec());
    Mark::of(param).write(&mut unnamed);
    Ok(TensorProto { name: name.into(), ..unnamed })
}

pub(super) fn scalar_proto(value: Scalar) -> TensorProto {
    let (data_type, bytes) = match value {
        Scalar::F32(value) => (DataType::Float, value.to_le_bytes().to_vec()),
        Scalar::F64(value) => (DataType::Double, value.to_le_bytes().to_vec()),
        Scalar::I64(value) => (DataType::Int64, value.to_le_bytes().to_vec()),
        Scalar::Bool(value) => (DataType::Bool, vec![value.into()]),
    };
    raw(data_type, Vec::new(), bytes)
}

pub(super) fn integers_proto(values: &[i64]) -> TensorProto {
    let bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    raw(DataType::Int64, vec![values.len() as i64], bytes)
}

/// A length that is a formula is declared as unknown.
pub(super) fn value_info(name: &str, ty: &Type, free_names: &[String]) -> Result<ValueInfoProto> {
    let dimension = |dim: &Dim| match dim.expr {
        Expr::Constant(length) => Dimension { dim_value: Some(length), dim_param: None },
        Expr::Symbol(symbol) => {
            Dimension { dim_value: None, dim_param: Some(free_names[symbol as usize].clone()) }
        }
        Expr::Sum(_) => Dimension::default(),
    };
    let shape = Some(TensorShapeProto { dim: ty.shape.iter().map(dimension).collect() });
    let tensor_type = Some(TensorTypeProto { elem_type: data_type(ty.dtype)?.into(), shape });
    let r#type = Some(TypeProto { tensor_type, sequence_type: None });
    Ok(ValueInfoProto { name: name.into(), r#type, metadata_props: Vec::new() })
}
