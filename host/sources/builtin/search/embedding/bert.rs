//! BERT's encoder, on rten's matrix and vector kernels.

use anyhow::{Context, Result, bail, ensure};
use rten_gemm::{BiasVector, GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::Matrix;
use rten_vecmath::{Gelu, Normalize, NormalizeOptions, Softmax, Sum, SumSquareSub};
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;

#[derive(Deserialize)]
struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    max_position_embeddings: usize,
    vocab_size: usize,
    type_vocab_size: usize,
    layer_norm_eps: f32,
}

pub(super) struct Bert {
    pub width: usize,
    /// The most tokens that it reads at once.
    pub positions: usize,
    heads: usize,
    word_vectors: Vec<f32>,
    /// With the vector of the first token type added.
    position_vectors: Vec<f32>,
    first_norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    query_key_value: Linear,
    attended: Linear,
    attended_norm: Norm,
    up: Linear,
    down: Linear,
    down_norm: Norm,
}

struct Linear {
    weights: PackedBMatrix<f32>,
    bias: Vec<f32>,
    inputs: usize,
}

struct Norm {
    scale: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

struct Weights<'w> {
    tensors: SafeTensors<'w>,
    config: &'w Config,
}

impl Weights<'_> {
    fn tensor(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let found = self.tensors.tensor(name).or_else(|_| self.tensors.tensor(&format!("bert.{name}")));
        let tensor = found.with_context(|| format!("model.safetensors lacks {name}"))?;
        ensure!(tensor.shape() == shape, "{name} does not have the shape that config.json gives");
        ensure!(tensor.dtype() == Dtype::F32, "only float32 weights are supported");
        Ok(tensor.data().as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect())
    }

    /// Several layers with one input become one, with their outputs side by side.
    fn linear(&self, names: &[String], inputs: usize, outputs: usize) -> Result<Linear> {
        let (mut weights, mut bias) = (Vec::new(), Vec::new());
        for name in names {
            weights.extend(self.tensor(&format!("{name}.weight"), &[outputs, inputs])?);
            bias.extend(self.tensor(&format!("{name}.bias"), &[outputs])?);
        }
        let weights = GemmExecutor::<f32>::new().prepack_b(matrix(&weights, [inputs, bias.len()], [1, inputs])?);
        Ok(Linear { weights, bias, inputs })
    }

    fn norm(&self, name: &str) -> Result<Norm> {
        let part = |part| self.tensor(&format!("{name}.LayerNorm.{part}"), &[self.config.hidden_size]);
        Ok(Norm { scale: part("weight")?, bias: part("bias")?, epsilon: self.config.layer_norm_eps })
    }

    fn layer(&self, number: usize) -> Result<Layer> {
        let (width, inner) = (self.config.hidden_size, self.config.intermediate_size);
        let name = |part: &str| format!("encoder.layer.{number}.{part}");
        let projections = ["query", "key", "value"].map(|part| name(&format!("attention.self.{part}")));
        Ok(Layer {
            query_key_value: self.linear(&projections, width, width)?,
            attended: self.linear(&[name("attention.output.dense")], width, width)?,
            attended_norm: self.norm(&name("attention.output"))?,
            up: self.linear(&[name("intermediate.dense")], width, inner)?,
            down: self.linear(&[name("output.dense")], inner, width)?,
            down_norm: self.norm(&name("output"))?,
        })
    }
}

impl Bert {
    pub fn load(config: &[u8], weights: &[u8]) -> Result<Self> {
        let config: serde_json::Value = serde_json::from_slice(config).context("config.json is not JSON")?;
        for (key, supported) in
            [("model_type", "bert"), ("hidden_act", "gelu"), ("position_embedding_type", "absolute")]
        {
            if let Some(other) = config[key].as_str().filter(|stated| *stated != supported) {
                bail!(
                    "its {key} is {other:?}, and only {supported:?} runs in process; choose a MiniLM, BGE or E5 model, or serve it at `embedding_url`"
                );
            }
        }
        let config = &Config::deserialize(config).context("config.json")?;
        let (width, heads, positions) =
            (config.hidden_size, config.num_attention_heads, config.max_position_embeddings);
        ensure!(width > 0 && width.is_multiple_of(heads), "config.json: the heads do not divide hidden_size");
        let weights = Weights { tensors: SafeTensors::deserialize(weights).context("model.safetensors")?, config };
        let table = |name, rows| weights.tensor(&format!("embeddings.{name}_embeddings.weight"), &[rows, width]);
        let (mut position_vectors, types) =
            (table("position", positions)?, table("token_type", config.type_vocab_size)?);
        position_vectors.chunks_mut(width).for_each(|position| add(position, &types));
        Ok(Self {
            word_vectors: table("word", config.vocab_size)?,
            first_norm: weights.norm("embeddings")?,
            layers: (0..config.num_hidden_layers).map(|number| weights.layer(number)).collect::<Result<_>>()?,
            position_vectors,
            width,
            heads,
            positions,
        })
    }

    /// The last layer's state of each token.
    pub fn forward(&self, tokens: &[u32]) -> Result<Vec<f32>> {
        let (gemm, width) = (&GemmExecutor::new(), self.width);
        let mut states = self.position_vectors.get(..tokens.len() * width).context("too many tokens")?.to_vec();
        for (state, &token) in states.chunks_mut(width).zip(tokens) {
            add(
                state,
                self.word_vectors.chunks(width).nth(token as usize).context("the tokenizer is another model's")?,
            );
        }
        self.first_norm.apply(&mut states);
        let (mut wide, mut attended) = (Vec::new(), vec![0.0; states.len()]);
        for layer in &self.layers {
            layer.query_key_value.apply(gemm, &states, &mut wide)?;
            self.attend(gemm, &wide, &mut attended)?;
            layer.attended.add_to(gemm, &attended, &mut states, 1.0)?;
            layer.attended_norm.apply(&mut states);
            layer.up.apply(gemm, &states, &mut wide)?;
            Gelu {}.map_mut(&mut wide);
            layer.down.add_to(gemm, &wide, &mut states, 1.0)?;
            layer.down_norm.apply(&mut states);
        }
        Ok(states)
    }

    /// Each row of `projected` is one token's query, key and value.
    fn attend(&self, gemm: &GemmExecutor, projected: &[f32], attended: &mut [f32]) -> Result<()> {
        let (width, size, row) = (self.width, self.width / self.heads, 3 * self.width);
        let tokens = projected.len() / row;
        let (mut scores, mut mixed) = (vec![0.0; tokens * tokens], vec![0.0; tokens * size]);
        let multiply = |product: &mut [f32], a, b, alpha| {
            gemm.gemm(
                product,
                GemmInputA::Unpacked(a),
                GemmInputB::Unpacked(b),
                GemmOptions { alpha, ..Default::default() },
            )
        };
        for start in (0..width).step_by(size) {
            let queries = matrix(&projected[start..], [tokens, size], [row, 1])?;
            let keys = matrix(&projected[width + start..], [size, tokens], [1, row])?;
            multiply(&mut scores, queries, keys, (size as f32).sqrt().recip())?;
            for scores in scores.chunks_mut(tokens) {
                Softmax::new_mut(scores).dispatch();
            }
            let values = matrix(&projected[2 * width + start..], [tokens, size], [row, 1])?;
            let weights = GemmInputA::Unpacked(matrix(&scores, [tokens, tokens], [tokens, 1])?);
            gemm.gemm(&mut mixed, weights, GemmInputB::Unpacked(values), GemmOptions::default())?;
            for (attended, mixed) in attended.chunks_mut(width).zip(mixed.chunks(size)) {
                attended[start..start + size].copy_from_slice(mixed);
            }
        }
        Ok(())
    }
}

impl Linear {
    fn apply(&self, gemm: &GemmExecutor, input: &[f32], output: &mut Vec<f32>) -> Result<()> {
        output.resize(input.len() / self.inputs * self.bias.len(), 0.0);
        self.add_to(gemm, input, output, 0.0)
    }

    /// `kept` is the share of `output` that stays.
    fn add_to(&self, gemm: &GemmExecutor, input: &[f32], output: &mut [f32], kept: f32) -> Result<()> {
        let input = matrix(input, [input.len() / self.inputs, self.inputs], [self.inputs, 1])?;
        let options = GemmOptions { beta: kept, bias: Some(BiasVector::Row(&self.bias)), ..Default::default() };
        Ok(gemm.gemm(output, GemmInputA::Unpacked(input), GemmInputB::Packed(&self.weights), options)?)
    }
}

impl Norm {
    fn apply(&self, states: &mut [f32]) {
        let width = self.scale.len();
        for state in states.chunks_mut(width) {
            let mean = Sum::new(state).dispatch() / width as f32;
            let variance = SumSquareSub::new(state, mean).dispatch() / width as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.scale),
                element_bias: Some(&self.bias),
                bias: 0.0,
            };
            Normalize::new_mut(state, options).dispatch();
        }
    }
}

fn matrix(values: &[f32], shape: [usize; 2], strides: [usize; 2]) -> Result<Matrix<'_>> {
    Ok(Matrix::from_slice_with_strides(shape, values, strides)?)
}

fn add(sum: &mut [f32], values: &[f32]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}
