//! A model's sizes and weights, from Hugging Face's files or at random.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use falx::prelude::*;
use safetensors::{Dtype, SafeTensors};

use crate::kernels::WIDEST;
use crate::model::Activation;

#[derive(Clone, Copy)]
pub struct Config {
    pub layers: usize,
    pub heads: usize,
    pub width: usize,
    pub positions: usize,
    pub vocabulary: usize,
    pub epsilon: f32,
    pub end_of_text: Option<u32>,
}

impl Config {
    pub const SMALLEST: Self = Self {
        layers: 12,
        heads: 12,
        width: 768,
        positions: 1024,
        vocabulary: 50257,
        epsilon: 1e-5,
        end_of_text: None,
    };

    pub fn read(path: &Path) -> Result<Self> {
        let json: serde_json::Value =
            serde_json::from_slice(&std::fs::read(path)?).with_context(|| format!("reading {}", path.display()))?;
        let size = |name: &str| {
            let size = json[name].as_u64().filter(|&size| (1..1 << 24).contains(&size));
            size.map(|size| size as usize)
                .with_context(|| format!("{} has no usable `{name}`; is it GPT-2's?", path.display()))
        };
        let config = Self {
            layers: size("n_layer")?,
            heads: size("n_head")?,
            width: size("n_embd")?,
            positions: size("n_positions")?,
            vocabulary: size("vocab_size")?,
            epsilon: json["layer_norm_epsilon"].as_f64().unwrap_or(1e-5) as f32,
            end_of_text: json["eos_token_id"].as_u64().map(|token| token as u32),
        };
        let Self { width, heads, .. } = config;
        ensure!(
            width <= WIDEST && width.is_multiple_of(heads),
            "the width, {width}, must be a multiple of {heads} up to {WIDEST}"
        );
        Ok(config)
    }
}

/// `x × weightsᵀ + bias`. Each row of the weights belongs to one output, since that is how one token reads them fastest.
pub struct Linear<T> {
    pub weights: Buffer<T>,
    pub bias: Buffer<f32>,
}

pub struct Norm {
    pub scale: Buffer<f32>,
    pub shift: Buffer<f32>,
}

pub struct Layer<T> {
    pub before_attention: Norm,
    /// Gives the queries, keys and values, side by side.
    pub attend: Linear<T>,
    pub attended: Linear<T>,
    pub before_expansion: Norm,
    pub expand: Linear<T>,
    pub contract: Linear<T>,
}

pub struct Weights<T> {
    pub config: Config,
    pub words: Buffer<T>,
    pub positions: Buffer<T>,
    pub layers: Vec<Layer<T>>,
    pub last: Norm,
}

impl<T: Activation> Weights<T> {
    pub fn read(queue: &Queue, config: Config, path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path)?;
        let tensors = SafeTensors::deserialize(&bytes).with_context(|| format!("reading {}", path.display()))?;
        Self::new(config, |name, shape| {
            let tensor = tensors.tensor(name).or_else(|_| tensors.tensor(&format!("transformer.{name}")))?;
            ensure!(
                (tensor.dtype(), tensor.shape()) == (Dtype::F32, shape),
                "`{name}` is {} of {:?}, but must be F32 of {shape:?}",
                tensor.dtype(),
                tensor.shape(),
            );
            Ok(queue.upload(&falx::bytemuck::pod_collect_to_vec::<u8, f32>(tensor.data()))?)
        })
    }

    pub fn random(queue: &Queue, config: Config) -> Result<Self> {
        Self::new(config, |name, shape| {
            let mut values = queue.allocate(shape.iter().product())?;
            falx_algorithms::random(0, name.bytes().map(u64::from).sum(), &mut values)?;
            centre(&mut values).range(shape.iter().product::<usize>()).submit()?;
            Ok(values)
        })
    }

    /// `tensor` gives the one of a name and a shape.
    fn new(config: Config, tensor: impl Fn(&str, &[usize]) -> Result<Buffer<f32>>) -> Result<Self> {
        let width = config.width;
        let matrix = |name: &str, shape: [usize; 2], axes: [usize; 2]| {
            let values = tensor(&format!("{name}.weight"), &shape)?;
            let view = values.shaped(shape)?.permute(axes);
            let mut rounded = values.queue().allocate::<T>(values.len())?;
            round::<T>(view, rounded.shaped_mut(view.shape())?).range(view.shape()).run()?;
            anyhow::Ok(rounded)
        };
        let linear = |name: String, shape: [usize; 2]| {
            anyhow::Ok(Linear { weights: matrix(&name, shape, [1, 0])?, bias: tensor(&(name + ".bias"), &shape[1..])? })
        };
        let norm = |name: String| {
            anyhow::Ok(Norm {
                scale: tensor(&format!("{name}.weight"), &[width])?,
                shift: tensor(&(name + ".bias"), &[width])?,
            })
        };
        let layer = |n| {
            anyhow::Ok(Layer {
                before_attention: norm(format!("h.{n}.ln_1"))?,
                attend: linear(format!("h.{n}.attn.c_attn"), [width, 3 * width])?,
                attended: linear(format!("h.{n}.attn.c_proj"), [width, width])?,
                before_expansion: norm(format!("h.{n}.ln_2"))?,
                expand: linear(format!("h.{n}.mlp.c_fc"), [width, 4 * width])?,
                contract: linear(format!("h.{n}.mlp.c_proj"), [4 * width, width])?,
            })
        };
        Ok(Self {
            config,
            words: matrix("wte", [config.vocabulary, width], [0, 1])?,
            positions: matrix("wpe", [config.positions, width], [0, 1])?,
            layers: (0..config.layers).map(layer).collect::<Result<_>>()?,
            last: norm("ln_f".to_owned())?,
        })
    }
}

#[kernel]
fn round<T: Activation>(item: Item<2>, from: &Shaped<f32, 2>, to: &mut Shaped<T, 2>) {
    to[item.id()] = T::from_sum(from[item.id()]);
}

/// From `0..1` to about the size of real weights.
#[kernel]
fn centre(item: Item<1>, values: &mut [f32]) {
    let [i] = item.id();
    values[i] = (values[i] - 0.5) * 0.07;
}
