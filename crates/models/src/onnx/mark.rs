//! The role of a stored tensor, as an entry of its metadata.

use tritonia_core::Tensor;
use tritonia_learn::nn::{Param, Role};

use super::proto::{StringStringEntryProto, TensorProto};

const KEY: &str = "tritonia.role";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    Trainable,
    Frozen,
    Buffer,
    Constant,
}

impl Mark {
    fn word(self) -> &'static str {
        match self {
            Self::Trainable => "trainable",
            Self::Frozen => "frozen",
            Self::Buffer => "buffer",
            Self::Constant => "constant",
        }
    }

    pub(super) fn of(param: &Param) -> Self {
        match param.role() {
            Role::Trainable => Self::Trainable,
            Role::Buffer => Self::Buffer,
            Role::Constant if param.is_frozen() => Self::Frozen,
            Role::Constant => Self::Constant,
            later => unreachable!("{later:?} has no stored form"),
        }
    }

    pub(super) fn param(self, value: Tensor) -> Param {
        let mut param = match self {
            Self::Trainable | Self::Frozen => Param::new(value),
            Self::Buffer => Param::buffer(value),
            Self::Constant => Param::constant(value),
        };
        param.set_frozen(self == Self::Frozen);
        param
    }

    pub(super) fn read(tensor: &TensorProto) -> Option<Self> {
        let word = StringStringEntryProto::find(&tensor.metadata_props, KEY)?;
        let all = [Self::Trainable, Self::Frozen, Self::Buffer, Self::Constant];
        all.into_iter().find(|mark| mark.word() == word)
    }

    pub(super) fn write(self, tensor: &mut TensorProto) {
        tensor.metadata_props =
            vec![StringStringEntryProto { key: KEY.into(), value: self.word().into() }];
    }
}
