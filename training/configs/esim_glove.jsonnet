// A small ESIM over word vectors, which trains on a CPU in minutes. What it does not set is the paper's.
local paper = import 'esim_elmo.jsonnet';

// Any GloVe, word2vec or fastText file. This one, 8,453 words of GloVe 6B, is downloaded to the data folder.
local vectors = 'vectors/glove.6B.50d-subset.txt';
local dimensions = 50;
local hidden = 64;
local dropout = 0.1;

paper {
  dataset_reader+: {
    token_indexers: { tokens: { type: 'single_id', lowercase_tokens: true } },
  },
  // Rare words are left out, so that the vector for unknown words is trained too.
  // Synthesis repeats each turn in about a dozen pairs, so a count of 20 means about two turns or more.
  datasets_for_vocab_creation: ['train'],
  vocabulary: { min_count: { tokens: 20 } },
  model+: {
    dropout: dropout,
    text_field_embedder: {
      token_embedders: {
        tokens: { type: 'embedding', pretrained_file: vectors, embedding_dim: dimensions, trainable: true },
      },
    },
    encoder+: { input_size: dimensions, hidden_size: hidden },
    projection_feedforward+: { input_dim: 8 * hidden, hidden_dims: hidden },
    inference_encoder+: { input_size: hidden, hidden_size: hidden },
    output_feedforward+: { input_dim: 8 * hidden, hidden_dims: hidden, dropout: dropout },
    output_logit+: { input_dim: hidden },
  },
  trainer+: {
    optimizer+: { lr: 0.002 },
    // Six pairs in ten are neutral. Unweighted, and judged by accuracy, so small a model never says entailment.
    class_weights: 0.75,
    validation_metric: '+macro_f1',
    num_epochs: 6,  // The balance between the labels swings until the learning rate has been halved.
    cuda_device:: null,  // hidden: the best device present
  },
}
