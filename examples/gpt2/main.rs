//! Continues a text with GPT-2, and prints each piece as it comes.
//!
//! ```sh
//! cargo run --release --manifest-path examples/gpt2/Cargo.toml -- "A work-group is"
//! ```

mod kernels;
mod model;
mod weights;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Parser, ValueEnum};
use falx::backend::ir::Factors;
use falx::bf16;
use falx::prelude::*;
use tokenizers::{DecodeOptions, EncodeOptions};

use crate::model::{Activation, Model};
use crate::weights::{Config, Weights};

/// Continues a text with GPT-2, always taking the likeliest token. FALX_DEVICE chooses the device.
#[derive(Parser)]
struct Options {
    /// The text to continue.
    #[arg(required_unless_present = "time")]
    prompt: Option<String>,
    /// A model on Hugging Face, or a folder with its config.json, model.safetensors and tokenizer.json.
    #[arg(long, default_value = "openai-community/gpt2")]
    model: String,
    /// The most tokens to add.
    #[arg(long, default_value_t = 50)]
    tokens: usize,
    /// The default is bf16 on a device with tensor cores, and otherwise f32.
    #[arg(long)]
    precision: Option<Precision>,
    /// Times the smallest GPT-2 with random weights, and downloads nothing.
    #[arg(long, conflicts_with = "prompt")]
    time: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Precision {
    Bf16,
    F32,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let device = Device::best()?;
    eprintln!("on {}", device.info().name);
    let suitable = if device.target().has_units_for(Some(Factors::Bf16)) { Precision::Bf16 } else { Precision::F32 };
    match options.precision.unwrap_or(suitable) {
        Precision::Bf16 => run::<bf16>(&options, &device.queue()?),
        Precision::F32 => run::<f32>(&options, &device.queue()?),
    }
}

fn run<T: Activation>(options: &Options, queue: &Queue) -> Result<()> {
    let Some(prompt) = &options.prompt else { return time::<T>(queue) };
    eprintln!("loading {}", options.model);
    let tokenizer = tokenizers::from_file(file(&options.model, "tokenizer.json")?).map_err(plain)?;
    let config = Config::read(&file(&options.model, "config.json")?)?;
    let encoded = tokenizer.encode(prompt.as_str(), &EncodeOptions::default()).wait().map_err(plain)?;
    let mut tokens = encoded.first().map_or(Vec::new(), |encoding| encoding.ids().to_vec());
    let room = config.positions;
    ensure!((1..=room).contains(&tokens.len()), "the prompt has {} tokens; give 1 to {room}", tokens.len());

    let mut model = Model::new(Weights::<T>::read(queue, config, &file(&options.model, "model.safetensors")?)?)?;
    let mut decoder = tokenizer.decode_stream(tokens.clone(), DecodeOptions::default());
    let mut out = std::io::stdout().lock();
    write!(out, "{prompt}")?;
    for len in (tokens.len()..).take(options.tokens) {
        out.flush()?;
        if len > room {
            eprint!("\n(the model sees no more than {room} tokens)");
            break;
        }
        tokens = vec![model.next_token(&tokens)?];
        if Some(tokens[0]) == config.end_of_text {
            break;
        }
        write!(out, "{}", decoder.step(&tokens).map_err(plain)?.unwrap_or_default())?;
    }
    Ok(writeln!(out)?)
}

/// One of a model's files, from its folder or else from Hugging Face, which keeps it in a cache.
fn file(model: &str, name: &str) -> Result<PathBuf> {
    if Path::new(model).is_dir() {
        let path = Path::new(model).join(name);
        ensure!(path.is_file(), "{model} has no {name}; copy it there from the model's page");
        return Ok(path);
    }
    // Such a name is no model's, and is not sent to anyone.
    let is_path = Path::new(model).exists() || Path::new(model).is_absolute() || model.starts_with('.');
    ensure!(!is_path, "`{model}` is no folder; give the one that holds the model's {name}");
    let (owner, repository) = model.split_once('/').unwrap_or(("", model));
    let fetched = hf_hub::HFClientSync::new()?.model(owner, repository).download_file().filename(name).send();
    fetched.with_context(|| format!("`{model}` is no folder, and Hugging Face did not give its {name}"))
}

fn plain(error: tokenizers::Error) -> anyhow::Error {
    anyhow!("the tokenizer failed: {error}")
}

/// Prints what `benches/peers/gpt2.py` does for PyTorch.
fn time<T: Activation>(queue: &Queue) -> Result<()> {
    const DECODED: usize = 128;
    let config = Config::SMALLEST;
    let mut model = Model::new(Weights::<T>::random(queue, config)?)?;
    let prompt: Vec<_> = (0..config.positions as u32).collect();
    let mut prefills = Vec::new();
    let mut steps = Vec::new();
    for _ in 0..9 {
        model.forget();
        let start = Instant::now();
        model.next_token(&prompt)?;
        prefills.push(start.elapsed());

        model.forget();
        let first = model.next_token(&prompt[DECODED..])?;
        let start = Instant::now();
        (0..DECODED).try_fold(first, |token, _| model.next_token(&[token]))?;
        steps.push(start.elapsed() / DECODED as u32);
    }
    for (what, mut times) in [("a prefill of 1,024 tokens", prefills), ("a step of decoding", steps)] {
        times.sort();
        println!("{what}: {:.2?}", times[times.len() / 2]);
    }
    Ok(())
}
