//! The kinds of layer, each with its keys.

use tritonia_core::{Pad, Padding, Result, Window};
use tritonia_learn::graph::{Duvenaud, GraphAttention, GraphOperator, GraphPool, Kipf};
use tritonia_learn::nn::{
    Activation, AnyBlueprint, Attention, BatchNorm, Blueprint, Conv, ConvBlueprint, DeepOnet,
    DropBlock, Dropout, Embedding, Flatten, Fno, FourierLayer, GridOperator, GridOperatorBlueprint,
    GroupNorm, Initialiser, Interpolation, Kan, KanBlueprint, Layer, LayerNorm, Linear, Merge,
    NormBlueprint, PRelu, PadAxes, Permute, Pool, Recurrent, RecurrentBlueprint, Reshape, Unet,
    Upsample,
};

use super::layer_options::{ACTIVATIONS, BIAS_KEYS, Modes, Widths, check_bias, is_padded};
use super::section::{Count, Kind, Section, options};
use super::tree::Entry;

/// Sets the options of every layer that has weights and a bias.
macro_rules! weighted {
    ($table:expr, $blueprint:expr) => {
        weighted!($table, $blueprint, has_bias = true)
    };
    ($table:expr, $blueprint:expr, has_bias = $default:expr) => {{
        check_bias($table, $default)?;
        options!(
            $table, $blueprint,
            bias: bool, weight_initialiser: Initialiser, bias_initialiser: Initialiser
        )
    }};
}

const LAYERS: &[Kind<AnyBlueprint>] = &[
    ("linear", |t| any(weighted!(t, Linear::blueprint(count(t, "outputs")?)))),
    ("conv", |t| any(conv(t)?)),
    ("conv_transpose", |t| any(options!(t, conv(t)?.transposed(true), output_padding: Vec<usize>))),
    ("max_pool", |t| any(Pool::Max(window(t)?))),
    ("avg_pool", |t| {
        let has_zeros =
            is_padded(t)? && t.get::<Modes>("padding_mode")?.is_none_or(Modes::has_zeros);
        t.exclude_if(!has_zeros, &["count_padding"], "without a `padding` of zeros")?;
        any(Pool::Average(options!(t, window(t)?, count_padding: bool)))
    }),
    ("adaptive_max_pool", |t| any(Pool::Max(Window::adaptive(sizes(t, "size")?)))),
    ("adaptive_avg_pool", |t| any(Pool::Average(Window::adaptive(sizes(t, "size")?)))),
    ("global_max_pool", |_| any(Pool::Max(Window::global()))),
    ("global_avg_pool", |_| any(Pool::Average(Window::global()))),
    ("pad", |t| {
        let Widths(widths) = t.require("padding")?;
        any(PadAxes::new(widths, t.get_or("padding_mode", Modes(vec![Pad::ZERO]))?.0))
    }),
    ("upsample", upsample),
    ("flatten", |_| any(Flatten)),
    ("reshape", |t| any(Reshape::new(t.require::<Vec<isize>>("shape")?))),
    ("permute", |t| any(Permute::new(t.require::<Vec<isize>>("order")?))),
    ("add", |_| any(Merge::Add)),
    ("multiply", |_| any(Merge::Multiply)),
    ("concat", |t| any(Merge::Concat(t.get_or("axis", 1)?))),
    ("batch_norm", |t| any(options!(t, norm(t, BatchNorm::blueprint(), true)?, momentum: f64))),
    ("layer_norm", |t| any(options!(t, norm(t, LayerNorm::blueprint(), true)?, axes: usize))),
    ("rms_norm", |t| {
        check_bias(t, false)?;
        any(options!(t, norm(t, LayerNorm::blueprint().root_mean_square(true), true)?, axes: usize))
    }),
    ("group_norm", |t| any(norm(t, GroupNorm::blueprint(count(t, "groups")?), true)?)),
    ("instance_norm", |t| any(norm(t, GroupNorm::instance(), false)?)),
    ("dropout", |t| any(t.check(Dropout::new(t.require("rate")?))?)),
    ("channel_dropout", |t| any(t.check(Dropout::channels(t.require("rate")?))?)),
    ("drop_block", |t| any(t.check(DropBlock::new(t.require("rate")?, count(t, "size")?))?)),
    ("prelu", |_| any(PRelu::blueprint())),
    ("embedding", |t| {
        let embedding = Embedding::blueprint(count(t, "entries")?, count(t, "outputs")?);
        any(options!(t, embedding, weight_initialiser: Initialiser))
    }),
    ("attention", |t| {
        let attention = Attention::blueprint(count(t, "heads")?);
        any(options!(t, attention, causal: bool, dropout: f64, bias: bool))
    }),
    ("elman", |t| {
        let activation = t.get_or("hidden_activation", Activation::Tanh)?;
        recurrent(t, Recurrent::elman(count(t, "outputs")?, activation))
    }),
    ("gru", |t| recurrent(t, Recurrent::gru(count(t, "outputs")?))),
    ("lstm", |t| recurrent(t, Recurrent::lstm(count(t, "outputs")?))),
    ("kan", |t| kan(t, options!(t, Kan::splines(count(t, "outputs")?), degree: usize))),
    ("gaussian_kan", |t| kan(t, Kan::gaussians(count(t, "outputs")?))),
    ("fourier", |t| {
        let is_spectral = !t.get_or("local", true)?;
        t.exclude_if(is_spectral && t.get_or("bias", true)?, &BIAS_KEYS, "with `local = false`")?;
        let layer = FourierLayer::blueprint(count(t, "outputs")?, sizes(t, "modes")?);
        any(weighted!(t, options!(t, layer, local: bool, channels_last: bool)))
    }),
    ("fno", fno),
    ("unet", unet),
    ("deep_onet", |t| {
        let (branch, trunk) = (sizes(t, "branch")?, sizes(t, "trunk")?);
        let activation = t.get_or("hidden_activation", Activation::Tanh)?;
        any(DeepOnet::dense(count(t, "outputs")?, &branch, &trunk, activation))
    }),
    ("mean_operator", |t| any(weighted!(t, GridOperator::mean(count(t, "outputs")?)))),
    ("fixed_exponentials", |t| operator(t, GridOperator::fixed_exponentials)),
    ("learned_exponentials", |t| operator(t, GridOperator::learned_exponentials)),
    ("cosine_filter", |t| operator(t, GridOperator::cosine_filter)),
    ("orthogonal_basis", |t| operator(t, GridOperator::orthogonal_basis)),
    ("gated_basis", |t| operator(t, GridOperator::gated_basis)),
];

const GRAPH_LAYERS: &[Kind<AnyBlueprint>] = &[
    ("kipf", |t| {
        let kipf = options!(t, Kipf::blueprint(count(t, "outputs")?), self_loops: bool);
        any(weighted!(t, kipf, has_bias = false))
    }),
    ("duvenaud", duvenaud),
    ("graph_attention", |t| {
        let attention = weighted!(t, GraphAttention::blueprint(count(t, "outputs")?));
        any(
            options!(t, attention, heads: usize, average: bool, dropout: f64, slope: f64, self_loops: bool),
        )
    }),
    ("graph_operator", |t| {
        let operator = weighted!(t, GraphOperator::blueprint(count(t, "outputs")?));
        any(options!(t, operator, hidden: usize, kernel_activation: Activation, mean: bool))
    }),
    ("graph_sum", |_| any(GraphPool::Sum)),
    ("graph_mean", |_| any(GraphPool::Mean)),
    ("graph_max", |_| any(GraphPool::Max)),
];

/// The layer or activation that the key `kind` names, and whether it takes a graph.
pub fn layer(table: &Section) -> Result<(AnyBlueprint, bool)> {
    let (kind, layers) = (table.required_child("kind")?, [LAYERS, GRAPH_LAYERS].concat());
    let names = layers.iter().map(|kind| kind.0).chain(ACTIVATIONS.iter().map(|kind| kind.0));
    let position = kind.position_among(&names.collect::<Vec<_>>())?;
    match layers.get(position) {
        Some((_, read)) => Ok((read(table)?, position >= LAYERS.len())),
        None => Ok((any(ACTIVATIONS[position - layers.len()].1(table)?)?, false)),
    }
}

/// Whether the table `[model]` names a graph layer.
pub fn has_graph_layer(model: &Entry) -> bool {
    let is_graph = |layer: &Entry| {
        let kind = layer.peek("kind").unwrap_or(layer).read::<String>();
        kind.is_ok_and(|kind| GRAPH_LAYERS.iter().any(|own| kind.eq_ignore_ascii_case(own.0)))
    };
    model.peek("layers").is_some_and(|layers| layers.items().iter().any(is_graph))
}

/// Whether a graph layer of this kind depends on this input.
pub fn reads_part(kind: &str, input: &str) -> bool {
    match input {
        "edge_weights" => kind == "kipf",
        "edge_features" => ["duvenaud", "graph_attention", "graph_operator"].contains(&kind),
        _ => true,
    }
}

fn any(blueprint: impl Blueprint<Layer: Layer> + 'static) -> Result<AnyBlueprint> {
    Ok(AnyBlueprint::new(blueprint))
}

fn count(table: &Section, key: &'static str) -> Result<usize> {
    table.require(key).map(|Count(count)| count)
}

/// One size for all spatial axes, or one for each.
fn sizes(table: &Section, key: &'static str) -> Result<Vec<usize>> {
    Ok(table.require::<Vec<Count>>(key)?.into_iter().map(|Count(size)| size).collect())
}

/// Sets the options that convolutions and pools share.
macro_rules! sliding {
    ($table:expr, $builder:expr) => {{
        $table.exclude_if(
            !is_padded($table)? && $table.get::<Modes>("padding_mode")?.is_some_and(Modes::are_set),
            &["padding_mode"],
            "without `padding`",
        )?;
        let builder =
            options!($table, $builder, stride: Vec<usize>, dilation: Vec<usize>, padding: Padding);
        $table.option(builder, "padding_mode", |builder, Modes(modes)| builder.padding_mode(modes))?
    }};
}

fn conv(table: &Section) -> Result<ConvBlueprint> {
    let conv = Conv::blueprint(count(table, "outputs")?, sizes(table, "size")?);
    Ok(weighted!(table, options!(table, sliding!(table, conv), groups: usize)))
}

fn window(table: &Section) -> Result<Window> {
    Ok(options!(table, sliding!(table, Window::new(sizes(table, "size")?)), ceil: bool))
}

fn upsample(table: &Section) -> Result<AnyBlueprint> {
    let methods = &[
        ("nearest", Interpolation::Nearest),
        ("linear", Interpolation::Linear),
        ("linear_aligned_corners", Interpolation::LinearAlignedCorners),
        ("fourier", Interpolation::Fourier),
    ];
    let method = table.choice("interpolation", methods)?.unwrap_or(Interpolation::Nearest);
    match table.child("size") {
        Some(_) => any(Upsample::to(sizes(table, "size")?, method)),
        None => any(Upsample::by(sizes(table, "factor")?, method)),
    }
}

fn norm<Norm>(
    table: &Section,
    norm: NormBlueprint<Norm>,
    is_affine: bool,
) -> Result<NormBlueprint<Norm>> {
    let (is_bare, unless) = (!table.get_or("affine", is_affine)?, "unless `affine` is true");
    table.exclude_if(is_bare, &["weight_initialiser"], unless)?;
    table.exclude_if(is_bare && table.get_or("bias", true)?, &BIAS_KEYS, unless)?;
    Ok(weighted!(table, options!(table, norm, epsilon: f64, affine: bool)))
}

fn recurrent(table: &Section, cell: RecurrentBlueprint) -> Result<AnyBlueprint> {
    any(weighted!(table, options!(table, cell, reverse: bool, last_only: bool)))
}

fn kan(table: &Section, kan: KanBlueprint) -> Result<AnyBlueprint> {
    let kan = table.option(kan, "range", |kan, (low, high)| kan.range(low, high))?;
    any(weighted!(table, options!(table, kan, intervals: usize)))
}

fn fno(table: &Section) -> Result<AnyBlueprint> {
    let fno = Fno::blueprint(count(table, "outputs")?, sizes(table, "modes")?);
    let fno =
        table.option(fno, "hidden_activation", |fno, activation| fno.activation(activation))?;
    any(options!(
        table, fno, width: usize, depth: usize, projection: usize, coordinates: bool, padding: f64
    ))
}

fn unet(table: &Section) -> Result<AnyBlueprint> {
    let unet = Unet::blueprint(count(table, "outputs")?);
    let unet = table.option(unet, "hidden_activation", |unet, own| unet.activation(own))?;
    let unet = table.option(unet, "width", |unet, Count(width)| unet.width(width))?;
    any(options!(table, unet, depth: usize, size: usize, periodic: Vec<bool>))
}

fn operator(
    table: &Section,
    new: fn(usize, usize) -> GridOperatorBlueprint,
) -> Result<AnyBlueprint> {
    any(weighted!(table, new(count(table, "outputs")?, count(table, "modes")?)))
}

fn duvenaud(table: &Section) -> Result<AnyBlueprint> {
    let degrees = table.get_or("min_degree", 1)?..=table.require("max_degree")?;
    let layer = Duvenaud::blueprint(count(table, "outputs")?, sizes(table, "widths")?, degrees);
    any(options!(
        table, layer,
        message_activation: Activation, readout_activation: Activation, self_loops: bool,
        weight_initialiser: Initialiser
    ))
}
