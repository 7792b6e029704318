//! Classes that have names. A tensor holds no strings, so their positions stand for them.

use crate::onnx::proto::{DataType, GraphProto, NodeProto};

/// Numbers each stored list of strings from which a classifier only picks its label.
pub(super) fn number(graph: &mut GraphProto) {
    let lists = graph.initializer.iter_mut().filter(|list| list.data_type() == DataType::String);
    for list in lists {
        let mut users = graph.node.iter().filter(|node| node.input.contains(&list.name));
        let picks = |node: &NodeProto| node.op_type == "ArrayFeatureExtractor";
        if users.next().is_some_and(picks) && users.all(picks) {
            list.int64_data = (0..list.string_data.len() as i64).collect();
            list.string_data.clear();
            list.set_data_type(DataType::Int64);
        }
    }
}
