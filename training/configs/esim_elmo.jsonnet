// ESIM over ELMo on InferConvAI, with the settings of Dziri et al. (2019). It wants a GPU.
local inferconvai = 'https://s3.ca-central-1.amazonaws.com/ehsk-research/data/InferConvAI/convai_nli_%s_both_revised_no_cands_ctx2_v1.3.jsonl';
local elmo = 'https://s3-us-west-2.amazonaws.com/allennlp/models/elmo/2x4096_512_2048cnn_2xhighway/elmo_2x4096_512_2048cnn_2xhighway_';
local hidden = 300;
local dropout = 0.5;

local bilstm(input_size) = { type: 'lstm', input_size: input_size, hidden_size: hidden, num_layers: 1, bidirectional: true };
local layer(inputs, outputs, activation) = { input_dim: inputs, hidden_dims: outputs, num_layers: 1, activations: activation };

{
  dataset_reader: {
    type: 'snli',
    token_indexers: { elmo: { type: 'elmo_characters' } },
  },
  train_data_path: inferconvai % 'train',
  validation_data_path: inferconvai % 'valid',
  model: {
    type: 'esim',
    dropout: dropout,
    text_field_embedder: {
      token_embedders: {
        elmo: {
          type: 'elmo_token_embedder',
          options_file: elmo + 'options.json',
          weight_file: elmo + 'weights.hdf5',
          do_layer_norm: false,
          dropout: 0,
        },
      },
    },
    encoder: bilstm(1024),
    similarity_function: { type: 'dot_product' },
    projection_feedforward: layer(8 * hidden, hidden, 'relu'),
    inference_encoder: bilstm(hidden),
    output_feedforward: layer(8 * hidden, hidden, 'relu') { dropout: dropout },
    output_logit: layer(hidden, 3, 'linear'),
    initializer: [
      ['.*linear_layers.*weight', { type: 'xavier_uniform' }],
      ['.*linear_layers.*bias', { type: 'zero' }],
      ['.*weight_ih.*', { type: 'xavier_uniform' }],
      ['.*weight_hh.*', { type: 'orthogonal' }],
      ['.*bias_ih.*', { type: 'zero' }],
      ['.*bias_hh.*', { type: 'lstm_hidden_bias' }],
    ],
  },
  iterator: {
    type: 'bucket',
    sorting_keys: [['premise', 'num_tokens'], ['hypothesis', 'num_tokens']],
    batch_size: 64,
  },
  trainer: {
    optimizer: { type: 'adam', lr: 0.0004 },
    grad_norm: 10,
    num_epochs: 75,
    patience: 5,
    validation_metric: '+accuracy',
    learning_rate_scheduler: { type: 'reduce_on_plateau', factor: 0.5, mode: 'max', patience: 0 },
    num_serialized_models_to_keep: 2,
    cuda_device: 0,
  },
}
