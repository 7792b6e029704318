//! The fields that we set of XLA's `CompileOptionsProto`.

use std::collections::BTreeMap;

use prost::Message;

#[derive(Message)]
struct CompileOptions {
    #[prost(message, optional, tag = "3")]
    build: Option<BuildOptions>,
    #[prost(btree_map = "string, message", tag = "7")]
    flags: BTreeMap<String, Flag>,
}

#[derive(Message)]
struct BuildOptions {
    #[prost(int64, tag = "1")]
    device_ordinal: i64,
    #[prost(int64, tag = "4")]
    replicas: i64,
    #[prost(int64, tag = "5")]
    partitions: i64,
    #[prost(message, optional, tag = "9")]
    assignment: Option<Assignment>,
}

#[derive(Message)]
struct Assignment {
    #[prost(int32, tag = "1")]
    replicas: i32,
    #[prost(int32, tag = "2")]
    computations: i32,
    #[prost(message, repeated, tag = "3")]
    devices: Vec<Devices>,
}

#[derive(Message)]
struct Devices {
    #[prost(int64, repeated, tag = "1")]
    ids: Vec<i64>,
}

#[derive(Message, PartialEq)]
struct Flag {
    #[prost(string, optional, tag = "1")]
    text: Option<String>,
    #[prost(bool, optional, tag = "2")]
    is_on: Option<bool>,
}

/// With these, XLA would let a maximum pass over NaN, and skip a rounding that a cast asks for.
const SHORTCUTS: [&str; 3] =
    ["xla_cpu_enable_fast_min_max", "xla_gpu_enable_fast_min_max", "xla_allow_excess_precision"];

/// For a program on the one `device`, with these of XLA's flags.
pub fn compile_options(device: i32, flags: &[(&str, String)]) -> Vec<u8> {
    let devices = vec![Devices { ids: vec![device.into()] }];
    let assignment = Some(Assignment { replicas: 1, computations: 1, devices });
    let build = Some(BuildOptions { device_ordinal: -1, replicas: 1, partitions: 1, assignment });
    let texts =
        flags.iter().map(|(name, text)| (*name, Flag { text: Some(text.clone()), is_on: None }));
    let switches = SHORTCUTS.map(|name| (name, Flag { text: None, is_on: Some(false) }));
    let flags = texts.chain(switches).map(|(name, flag)| (name.into(), flag)).collect();
    CompileOptions { build, flags }.encode_to_vec()
}
