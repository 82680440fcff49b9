title: spacy-stance
description: Reproduces the JointCL and AMTL-Humor papers, and trains the pretrained models. See docs/reference/workflows.md.

vars:
  gpu_id: -1
  seed: 0
  # The number of concurrent folds or ablations. They share the CPU cores, but not memory.
  workers: 1

  # The maximum number of epochs of `train-vast-paper`, which the paper does not state.
  paper_epochs: 2
  # SEM16 and WT-WT: "ours", "paper" or "authors", an optional encoder, and the number of seeds.
  recipe: ours
  encoder: ""
  seeds: 1
  # The split that selects a checkpoint in `train-sem16-cross`. JointCL's authors use test.
  select_on: dev
  # WT-WT's official JSON file with a `text` for each tweet. If set, it replaces the download.
  wtwt_json: ""
  # The ablations' encoder and number of seeds.
  small_encoder: MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33
  ablation_seeds: 3
  # The number of epochs of each AMTL-Humor configuration. The paper uses 10 to 20.
  humor_epochs: 10
  # The epochs of MTL-Large, which takes as long as the other six together. 0 means `humor_epochs`.
  humor_large_epochs: 0

  # The sample size of `train-shipped`, relative to the pretrained models' corpora.
  size: 1.0
  # The datasets of the pretrained stance models.
  sources: arc argq chatstance cic climaconvo climate-tweets covidvax cstance demonetisation dong14 election2020 gwsd kpa mawqif mpchi mtcsd multitarget newsmtsc nlpcc2016 perspectrum polis procon ruarg sem16 semeval17 tsa-md tweeteval ukp us-vs-them vaccinelies vaccines-zindi valueeval vast womens-march xstance
  # The datasets of the pretrained raters, in addition to HaHackathon.
  humor_sources: cold convabuse dynahate edos germeval2018 haha2021 hate-multilingual hatemoji mhs mtcsd newsmtsc perspectrum polis ruddit surge told-br tsa-md tweeteval
  # The trained model that `package` builds a wheel from.
  package: vast

workflows:
  # The papers
  train-vast: [install-dgl, prepare-vast, fit-vast, evaluate-vast]
  train-vast-paper: [install-dgl, prepare-vast, fit-vast-paper, evaluate-vast-paper]
  train-humor-variants: [prepare-humor, fit-humor-variants, evaluate-humor-variants]
  # The pretrained models
  train-shipped: [prepare-vast, prepare-pretrained, fit-large, teach, fit-base, fit-multilingual, fit-fast, fit-screens, export-stance]
  train-base: [prepare-vast, prepare-pretrained, fit-large, teach, fit-base]
  train-fast: [prepare-vast, prepare-pretrained, fit-large, teach, fit-base, fit-fast]
  train-multilingual: [prepare-pretrained, fit-multilingual]
  train-humor: [prepare-humor, fit-humor, fit-humor-categories, evaluate-humor]
  train-humor-fast: [prepare-humor, fit-humor, fit-humor-fast, fit-humor-fast-categories, evaluate-humor-fast]
  train-humor-multilingual: [prepare-humor, fit-humor-multilingual, evaluate-humor-multilingual]
  train-humor-shipped: [prepare-humor, fit-humor, fit-humor-categories, fit-humor-fast, fit-humor-fast-categories, fit-humor-multilingual, export-humor]

# No command declares outputs, so spaCy skips none. Each resumes from its own checkpoint or cache.
commands:
  # JointCL (Liang et al. 2022): zero-shot and cross-target stance detection
  - name: install-dgl
    help: Install DGL, which runs JointCL's graph during training on a CPU
    script:
      - python -m spacy_stance.workflows.install_dgl --optional
  - name: prepare-vast
    help: Download, verify and convert VAST
    script:
      - python -m spacy_stance.workflows.fetch vast
      - python -m spacy_stance.workflows.vast convert
  - name: fit-vast
    help: Train our recipe on VAST
    script:
      - python -m spacy_stance.workflows.train configs/vast.cfg training/vast-${vars.seed} --gpu-id ${vars.gpu_id} --system.seed ${vars.seed}
  - name: evaluate-vast
    help: Evaluate our recipe on VAST's test set
    script:
      - python -m spacy_stance.workflows.vast evaluate training/vast-${vars.seed}/model-best metrics/accuracy/vast-${vars.seed}.json --gpu-id ${vars.gpu_id}
  - name: fit-vast-paper
    help: Train the paper's recipe on VAST
    script:
      - python -m spacy_stance.workflows.train configs/vast-paper.cfg training/vast-paper-${vars.seed} --gpu-id ${vars.gpu_id} --system.seed ${vars.seed} --training.max_epochs ${vars.paper_epochs}
  - name: evaluate-vast-paper
    help: Evaluate the paper's recipe on VAST's test set
    script:
      - python -m spacy_stance.workflows.vast evaluate training/vast-paper-${vars.seed}/model-best metrics/papers/vast-paper-${vars.seed}-epochs-${vars.paper_epochs}.json --gpu-id ${vars.gpu_id}
  - name: train-sem16
    help: Train and evaluate on SEM16, holding out each of its six targets in turn
    script:
      - python -m spacy_stance.workflows.fetch sem16
      - python -m spacy_stance.workflows.cross_target sem16 --recipe ${vars.recipe} --encoder=${vars.encoder} --seeds ${vars.seeds} --workers ${vars.workers} --gpu-id ${vars.gpu_id}
  - name: train-sem16-cross
    help: Train on one SEM16 target and evaluate on a related one
    script:
      - python -m spacy_stance.workflows.fetch sem16
      - python -m spacy_stance.workflows.cross_target sem16-cross --recipe ${vars.recipe} --select-on ${vars.select_on} --encoder=${vars.encoder} --seeds ${vars.seeds} --workers ${vars.workers} --gpu-id ${vars.gpu_id}
  - name: train-wtwt
    help: Train and evaluate on WT-WT, holding out each merger in turn. Use its text for this benchmark only
    script:
      - python -m spacy_stance.workflows.fetch wtwt
      - python -m spacy_stance.workflows.cross_target wtwt --recipe ${vars.recipe} --encoder=${vars.encoder} --seeds ${vars.seeds} --workers ${vars.workers} --gpu-id ${vars.gpu_id} --wtwt-json=${vars.wtwt_json}
  - name: ablate
    help: Ablate each component of JointCL on VAST, and vary the prototype count from 10 to 200
    script:
      - python -m spacy_stance.workflows.fetch vast
      - python -m spacy_stance.workflows.ablation jointcl ${vars.small_encoder} --seeds ${vars.ablation_seeds} --workers ${vars.workers} --gpu-id ${vars.gpu_id}
  - name: compare-graphs
    help: Compare architectures of JointCL's graph on VAST's dev set
    script:
      - python -m spacy_stance.workflows.fetch vast
      - python -m spacy_stance.workflows.ablation graph ${vars.small_encoder} --seeds ${vars.ablation_seeds} --workers ${vars.workers} --gpu-id ${vars.gpu_id}

  # AMTL-Humor (Smădu et al. 2021): humor and offense rating
  - name: prepare-humor
    help: Download, verify and convert HaHackathon
    script:
      - python -m spacy_stance.workflows.fetch hahackathon
      - python -m spacy_stance.workflows.humor convert
  - name: fit-humor-variants
    help: Train the paper's seven configurations, and assemble its two ensembles
    script:
      - python -m spacy_stance.workflows.humor_variants fit training/humor-variants-${vars.seed} --epochs ${vars.humor_epochs} --large-epochs ${vars.humor_large_epochs} --seed ${vars.seed} --workers ${vars.workers} --gpu-id ${vars.gpu_id}
  - name: evaluate-humor-variants
    help: Evaluate those nine models against the paper's Table 2
    script:
      - python -m spacy_stance.workflows.humor_variants evaluate training/humor-variants-${vars.seed} metrics/papers/humor-variants-${vars.seed}-epochs-${vars.humor_epochs}.json --gpu-id ${vars.gpu_id}
  - name: draw-humor
    help: Plot the paper's PCA and t-SNE figure from Ensemble-2 (requires matplotlib)
    script:
      - python -m spacy_stance.workflows.figures training/humor-variants-${vars.seed}/ensemble-2/model-best metrics/papers/humor-tsne-${vars.seed}.png
  - name: ablate-humor
    help: Ablate each component of the pretrained raters' head on HaHackathon
    script:
      - python -m spacy_stance.workflows.fetch hahackathon
      - python -m spacy_stance.workflows.humor convert
      - python -m spacy_stance.workflows.ablation humor --seeds ${vars.ablation_seeds} --workers ${vars.workers} --gpu-id ${vars.gpu_id}

  # The pretrained stance models
  - name: prepare-pretrained
    help: Download every source, and write the corpora that need no teacher
    script:
      - python -m spacy_stance.workflows.fetch ${vars.sources}
      - python -m spacy_stance.workflows.stance_corpora dev
      - python -m spacy_stance.workflows.stance_corpora teacher corpus/stance/teacher-${vars.seed}.spacy --size ${vars.size} --seed ${vars.seed}
  - name: fit-large
    help: Train "large" on VAST and then on the training mix, and evaluate it on dev
    script:
      - python -m spacy_stance.workflows.train configs/vast.cfg training/large-vast-${vars.seed} --gpu-id ${vars.gpu_id} --system.seed ${vars.seed} --initialize.components.stance_detector.refreshes 1
      - python -m spacy_stance.workflows.train configs/stance-large.cfg training/large-${vars.seed} --gpu-id ${vars.gpu_id} --system.seed ${vars.seed} --paths.train corpus/stance/teacher-${vars.seed}.spacy --paths.start training/large-vast-${vars.seed}/model-best
      - python -m spacy_stance.workflows.stance_corpora evaluate training/large-${vars.seed}/model-best metrics/accuracy/large-${vars.seed}.json --gpu-id ${vars.gpu_id}
  - name: teach
    help: Write the distillation corpus, with "large" as the teacher
    script:
      - python -m spacy_stance.workflows.stance_corpora student training/large-${vars.seed}/model-best corpus/stance/student-${vars.seed}.spacy --size ${vars.size} --seed ${vars.seed} --gpu-id ${vars.gpu_id}
  - name: fit-base
    help: Train "base", and evaluate it on dev
    script:
      - python -m spacy_stance.workflows.train configs/stance-base.cfg training/base-distilled-${vars.seed} --gpu-id ${vars.gpu_id} --system.seed ${vars.seed} --paths.train corpus/stance/student-${vars.seed}.spacy
      - python -m spacy_stance.workflows.stance_corpora posts training/base-distilled-${vars.seed}/model-best corpus/stance/posts-${vars.seed}.spacy --mix-size 0.07 --size ${vars.size} --seed ${vars.seed} --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.train configs/stance-base.cfg training/base-posts-${vars.seed} --phase posts --gpu-id ${vars.gpu_id} --system.seed ${vars.seed} --paths.train corpus/stance/posts-${vars.seed}.spacy --paths.start training/base-distilled-${vars.seed}/model-best
      - python -m spacy_stance.workflows.interpolate training/base-distilled-${vars.seed}/model-best training/base-posts-${vars.seed}/model-best corpus/stance/dev-posts.spacy training/base-${vars.seed}/model-best --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.stance_corpora evaluate training/base-${vars.seed}/model-best metrics/accuracy/base-${vars.seed}.json --gpu-id ${vars.gpu_id}
  - name: fit-multilingual
    help: Train "multilingual", and evaluate it on dev
    script:
      - python -m spacy_stance.workflows.stance_corpora multilingual corpus/stance/multilingual-${vars.seed}.spacy --size ${vars.size} --seed ${vars.seed}
      - python -m spacy_stance.workflows.train configs/stance-multilingual.cfg training/multilingual-${vars.seed} --gpu-id ${vars.gpu_id} --system.seed ${vars.seed} --paths.train corpus/stance/multilingual-${vars.seed}.spacy
      - python -m spacy_stance.workflows.stance_corpora evaluate training/multilingual-${vars.seed}/model-best metrics/accuracy/multilingual-${vars.seed}.json --multilingual --gpu-id ${vars.gpu_id}
  - name: fit-fast
    help: Train "fast", and evaluate it on dev
    script:
      - python -m spacy_stance.workflows.train configs/stance-fast.cfg training/fast-distilled-${vars.seed} --gpu-id ${vars.gpu_id} --system.seed ${vars.seed} --paths.train corpus/stance/student-${vars.seed}.spacy
      - python -m spacy_stance.workflows.stance_corpora posts training/base-${vars.seed}/model-best corpus/stance/posts-fast-${vars.seed}.spacy --mix-size 0.3 --size ${vars.size} --seed ${vars.seed} --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.train configs/stance-fast.cfg training/fast-posts-${vars.seed} --phase posts --gpu-id ${vars.gpu_id} --system.seed ${vars.seed} --paths.train corpus/stance/posts-fast-${vars.seed}.spacy --paths.start training/fast-distilled-${vars.seed}/model-best
      - python -m spacy_stance.workflows.interpolate training/fast-distilled-${vars.seed}/model-best training/fast-posts-${vars.seed}/model-best corpus/stance/dev-posts.spacy training/fast-${vars.seed}/model-best --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.stance_corpora evaluate training/fast-${vars.seed}/model-best metrics/accuracy/fast-${vars.seed}.json --gpu-id ${vars.gpu_id}
  - name: fit-screens
    help: Fit the early-exit classifiers of "base" and "fast"
    script:
      - python -m spacy_stance.workflows.screen training/base-distilled-${vars.seed}/model-best training/base-distilled-screened-${vars.seed}/model-best --seed ${vars.seed} --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.screen training/base-${vars.seed}/model-best training/base-screened-${vars.seed}/model-best --start training/base-distilled-screened-${vars.seed}/model-best --size 0.03 --dev-texts 100 --seed ${vars.seed} --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.screen training/fast-distilled-${vars.seed}/model-best training/fast-distilled-screened-${vars.seed}/model-best --seed ${vars.seed} --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.screen training/fast-${vars.seed}/model-best training/fast-screened-${vars.seed}/model-best --start training/fast-distilled-screened-${vars.seed}/model-best --size 0.03 --dev-texts 100 --seed ${vars.seed} --gpu-id ${vars.gpu_id}
  - name: export-stance
    help: Replace the package's pretrained stance models with these four
    script:
      - python -m spacy_stance.workflows.release export-adapter training/large-${vars.seed}/model-best large
      - python -m spacy_stance.workflows.release export-adapter training/base-screened-${vars.seed}/model-best base
      - python -m spacy_stance.workflows.release export-adapter training/multilingual-${vars.seed}/model-best multilingual
      - python -m spacy_stance.workflows.release export-adapter training/fast-screened-${vars.seed}/model-best fast
      - python -m spacy_stance.workflows.calibrate_int8
  - name: evaluate-shipped
    help: Evaluate the pretrained stance models on the test sets and the behavioral suites
    script:
      - python -m spacy_stance.workflows.fetch ${vars.sources}
      - python -m spacy_stance.workflows.vast evaluate base metrics/accuracy/vast-pretrained-base.json
      - python -m spacy_stance.workflows.vast evaluate fast metrics/accuracy/vast-pretrained-fast.json
      - python -m benchmarks.accuracy.held_out english
      - python -m benchmarks.accuracy.held_out languages
      - python -m benchmarks.accuracy.held_out vast
      - python -m benchmarks.accuracy.behavior suites
      - python -m benchmarks.accuracy.behavior unrelated
      - python -m benchmarks.accuracy.behavior paraphrases
      - python -m benchmarks.accuracy.behavior evidence
      - python -m benchmarks.accuracy.leakage
      - python -m benchmarks.accuracy.approximations precision
      - python -m benchmarks.accuracy.approximations early-exit
      - python -m benchmarks.papers.prototypes

  # The pretrained raters
  - name: fit-humor
    help: Train the encoder and the paper's branches of "base", in four phases
    script:
      - python -m spacy_stance.workflows.fetch ${vars.humor_sources}
      - python -m spacy_stance.workflows.train configs/humor.cfg training/humor-jokes-${vars.seed} --gpu-id ${vars.gpu_id} --system.seed ${vars.seed}
      - python -m spacy_stance.workflows.train configs/humor.cfg training/humor-opinions-${vars.seed} --phase opinions --gpu-id ${vars.gpu_id} --system.seed ${vars.seed} --paths.start training/humor-jokes-${vars.seed}/model-best
      - python -m spacy_stance.workflows.humor_corpora mix training/humor-opinions-${vars.seed}/model-best corpus/humor/mix-${vars.seed}.spacy --seed ${vars.seed} --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.train configs/humor.cfg training/humor-abuse-${vars.seed} --phase abuse --gpu-id ${vars.gpu_id} --system.seed ${vars.seed} --paths.train corpus/humor/mix-${vars.seed}.spacy --paths.start training/humor-opinions-${vars.seed}/model-best
      # The prefix 1 gives this sample a different seed.
      - python -m spacy_stance.workflows.humor_corpora mix training/humor-opinions-${vars.seed}/model-best corpus/humor/second-mix-${vars.seed}.spacy --seed 1${vars.seed} --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.train configs/humor.cfg training/humor-divergence-${vars.seed} --phase divergence --gpu-id ${vars.gpu_id} --system.seed ${vars.seed} --paths.train corpus/humor/second-mix-${vars.seed}.spacy --paths.start training/humor-abuse-${vars.seed}/model-best
  - name: fit-humor-fast
    help: Distill "fast" from "base", and fine-tune it on the training mix
    script:
      - python -m spacy_stance.workflows.humor_corpora student training/humor-abuse-${vars.seed}/model-best corpus/humor/student-${vars.seed}.spacy --seed ${vars.seed} --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.train configs/humor-fast.cfg training/humor-fast-distilled-${vars.seed} --gpu-id ${vars.gpu_id} --system.seed ${vars.seed} --paths.train corpus/humor/student-${vars.seed}.spacy
      - python -m spacy_stance.workflows.humor_corpora mix training/humor-fast-distilled-${vars.seed}/model-best corpus/humor/fast-mix-${vars.seed}.spacy --mentions 6 --seed ${vars.seed} --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.train configs/humor-fast.cfg training/humor-fast-mentions-${vars.seed} --phase mentions --gpu-id ${vars.gpu_id} --system.seed ${vars.seed} --paths.train corpus/humor/fast-mix-${vars.seed}.spacy --paths.start training/humor-fast-distilled-${vars.seed}/model-best
      - python -m spacy_stance.workflows.humor_corpora mix training/humor-fast-distilled-${vars.seed}/model-best corpus/humor/fast-questions-${vars.seed}.spacy --mentions 6 --questions 12 --seed ${vars.seed} --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.train configs/humor-fast.cfg training/humor-fast-questions-${vars.seed} --phase questions --gpu-id ${vars.gpu_id} --system.seed ${vars.seed} --paths.train corpus/humor/fast-questions-${vars.seed}.spacy --paths.start training/humor-fast-mentions-${vars.seed}/model-best
  - name: fit-humor-categories
    help: Train the abuse branch of "base" on its frozen encoder, in int8 on the CPU
    script:
      - python -m spacy_stance.workflows.abuse_corpora english training/humor-divergence-${vars.seed}/model-best corpus/humor/categories-${vars.seed}.spacy --seed ${vars.seed}
      - python -m spacy_stance.workflows.train configs/humor.cfg training/humor-${vars.seed} --phase categories --system.seed ${vars.seed} --paths.train corpus/humor/categories-${vars.seed}.spacy --paths.start training/humor-divergence-${vars.seed}/model-best
  - name: fit-humor-fast-categories
    help: Train the head of "fast", with an abuse branch, on its frozen encoder, in int8 on the CPU
    script:
      - python -m spacy_stance.workflows.abuse_corpora english training/humor-fast-questions-${vars.seed}/model-best corpus/humor/fast-categories-${vars.seed}.spacy --jokes 3500 --seed ${vars.seed}
      - python -m spacy_stance.workflows.train configs/humor-fast.cfg training/humor-fast-${vars.seed} --phase categories --system.seed ${vars.seed} --paths.train corpus/humor/fast-categories-${vars.seed}.spacy --paths.start training/humor-fast-questions-${vars.seed}/model-best
  - name: fit-humor-multilingual
    help: Train the head of "multilingual" on its frozen backbone, in int8 on the CPU
    script:
      - python -m spacy_stance.workflows.fetch ${vars.humor_sources}
      - python -m spacy_stance.workflows.abuse_corpora multilingual corpus/humor/multilingual-${vars.seed}.spacy corpus/humor/multilingual-dev.spacy --seed ${vars.seed}
      - python -m spacy_stance.workflows.train configs/humor-multilingual.cfg training/humor-multilingual-${vars.seed} --system.seed ${vars.seed} --paths.train corpus/humor/multilingual-${vars.seed}.spacy
  - name: evaluate-humor
    help: Evaluate "base" on the test sets and the behavioral suites
    script:
      - python -m spacy_stance.workflows.humor evaluate training/humor-${vars.seed}/model-best metrics/accuracy/humor-${vars.seed}.json --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.humor_behaviour training/humor-${vars.seed}/model-best metrics/accuracy/humor-${vars.seed}-behaviour.json --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.moderation suite training/humor-${vars.seed}/model-best metrics/accuracy/humor-${vars.seed}-suite.json --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.moderation published training/humor-${vars.seed}/model-best metrics/accuracy/humor-${vars.seed}-offense.json --sample 860 --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.moderation categories training/humor-${vars.seed}/model-best metrics/accuracy/humor-${vars.seed}-categories.json --sample 60 --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.moderation languages training/humor-${vars.seed}/model-best metrics/accuracy/humor-${vars.seed}-languages.json --gpu-id ${vars.gpu_id}
  - name: evaluate-humor-fast
    help: Evaluate "fast" on the test sets and the behavioral suites
    script:
      - python -m spacy_stance.workflows.humor evaluate training/humor-fast-${vars.seed}/model-best metrics/accuracy/humor-fast-${vars.seed}.json --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.humor_behaviour training/humor-fast-${vars.seed}/model-best metrics/accuracy/humor-fast-${vars.seed}-behaviour.json --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.moderation suite training/humor-fast-${vars.seed}/model-best metrics/accuracy/humor-fast-${vars.seed}-suite.json --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.moderation published training/humor-fast-${vars.seed}/model-best metrics/accuracy/humor-fast-${vars.seed}-offense.json --sample 860 --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.moderation categories training/humor-fast-${vars.seed}/model-best metrics/accuracy/humor-fast-${vars.seed}-categories.json --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.moderation languages training/humor-fast-${vars.seed}/model-best metrics/accuracy/humor-fast-${vars.seed}-languages.json --gpu-id ${vars.gpu_id}
  - name: evaluate-humor-multilingual
    help: Evaluate "multilingual" by language and by category
    script:
      - python -m spacy_stance.workflows.moderation languages training/humor-multilingual-${vars.seed}/model-best metrics/accuracy/humor-multilingual-${vars.seed}-languages.json --sample 100 --gpu-id ${vars.gpu_id}
      - python -m spacy_stance.workflows.moderation categories training/humor-multilingual-${vars.seed}/model-best metrics/accuracy/humor-multilingual-${vars.seed}-categories.json --gpu-id ${vars.gpu_id}
  - name: export-humor
    help: Replace the package's pretrained raters with these three
    script:
      - python -m spacy_stance.workflows.release export-adapter training/humor-${vars.seed}/model-best base
      - python -m spacy_stance.workflows.release export-adapter training/humor-fast-${vars.seed}/model-best fast
      - python -m spacy_stance.workflows.release export-adapter training/humor-multilingual-${vars.seed}/model-best multilingual
      - python -m spacy_stance.workflows.calibrate_int8

  # Speed and packaging
  - name: benchmark
    help: Time every entry point and the baseline, and update the tables and the plot in docs/
    script:
      - python -m spacy_stance.workflows.fetch argq election2020 sem16 tweeteval ukp vast
      - python -m benchmarks.speed.throughput on-topic
      - python -m benchmarks.speed.throughput contention
      - python -m benchmarks.speed.throughput workloads
      - python -m benchmarks.speed.throughput int8
      - python -m benchmarks.speed.humor pipelines
      - python -m benchmarks.speed.startup
      - python -m benchmarks.speed.service
      - python -m benchmarks.speed.entry_points api
      - python -m benchmarks.speed.entry_points cli
      - python -m benchmarks.speed.commands
      - python -m benchmarks.speed.memory
      - python -m benchmarks.speed.files
      - python -m benchmarks.accuracy.language_detection
      - python -m benchmarks.publish
  - name: package
    help: Build a wheel of a trained pipeline, with its model card
    script:
      - python -m spacy_stance.workflows.release package training/${vars.package}-${vars.seed}/model-best ${vars.package} docs/cards/${vars.package}.md metrics/accuracy/${vars.package}-${vars.seed}.json packages

# The papers' four benchmarks. assets/sources.tsv lists the pretrained models' other sources.
# `checksum` is the MD5 that `spacy project assets` reads. The workflows verify `sha256`.
assets:
  - dest: assets/raw/hahackathon/dev.csv
    url: https://raw.githubusercontent.com/Ilovecodingforever/EECS-487-Humor-Classification/06663a5e86c2fda2c0385dd5e11059caca4cff42/dev.csv
    checksum: "c4a67c6d153db1e062920e19bd0007da"
    sha256: "7c9eb3881ca77a576cd52545b8e26c0d2f28aa1b89d59f57b7420703a0016056"
  - dest: assets/raw/hahackathon/gold-test-27446.csv
    url: https://raw.githubusercontent.com/Ilovecodingforever/EECS-487-Humor-Classification/06663a5e86c2fda2c0385dd5e11059caca4cff42/gold-test-27446.csv
    checksum: "db593df1d18dfb7d6fb444ef9ab85a20"
    sha256: "753b068c82fb1783695467b88b63522c569d8ce01ca837f6407ed838d02fb1ab"
  - dest: assets/raw/hahackathon/train.csv
    url: https://raw.githubusercontent.com/Ilovecodingforever/EECS-487-Humor-Classification/06663a5e86c2fda2c0385dd5e11059caca4cff42/train.csv
    checksum: "792810e2731481a936b26c439f7b8b9a"
    sha256: "e6da12a5d14f0bebfa336ab8014067c3a3d435eae5f45ea8004d862cb5065937"
  - dest: assets/raw/sem16/testdata-taskA-all-annotations.txt
    url: https://raw.githubusercontent.com/HLT-HITSZ/TPDG/aad887378248eed145730eef2eef3e9014d256f9/data/testdata-taskA-all-annotations.txt
    checksum: "a681df141b63e7e69e84d44c1d436002"
    sha256: "d3ad990af6e7c12d8a585ccb2121e2fc0026930401c0d6ee6da14cabc08d0b00"
  - dest: assets/raw/sem16/testdata-taskB-all-annotations.txt
    url: https://raw.githubusercontent.com/HLT-HITSZ/TPDG/aad887378248eed145730eef2eef3e9014d256f9/data/testdata-taskB-all-annotations.txt
    checksum: "c1863ccbf97804e86f6bcc7e1dc3472d"
    sha256: "d0231619458bcd11486d099b7bac0869384f85ff6542cc45507053dacef0e724"
  - dest: assets/raw/sem16/trainingdata-all-annotations.txt
    url: https://raw.githubusercontent.com/HLT-HITSZ/TPDG/aad887378248eed145730eef2eef3e9014d256f9/data/trainingdata-all-annotations.txt
    checksum: "a08557c7d639d8a25a6e91a0136f78c5"
    sha256: "7ab529629803ebeffb6628fbe898207c85e2fb50857e67bafef988363f8c923c"
  - dest: assets/raw/sem16/trialdata-all-annotations.txt
    url: https://raw.githubusercontent.com/HLT-HITSZ/TPDG/aad887378248eed145730eef2eef3e9014d256f9/data/trialdata-all-annotations.txt
    checksum: "dd795975bb53f65b4977c2307a9b3611"
    sha256: "69c9f166c740f9efc765f5c73afa1e5652368278a47ef1a68aeb99b46a71e6cb"
  - dest: assets/raw/vast/raw_val_all_onecol.csv
    url: https://raw.githubusercontent.com/chenyez/TTS/1231ed934fc1780cafd2405c331151d2822af578/TTS_zeroshot/data/raw_val_all_onecol.csv
    checksum: "f7f08c4df02cadb8367473b3f14c8c49"
    sha256: "d9edc3992f6519771bc641a4f7f631960698e6ac67463f0b86aba42095029255"
  - dest: assets/raw/vast/vast_test.csv
    url: https://raw.githubusercontent.com/emilyallaway/zero-shot-stance/e7c4775182b184730f350995f8260579c9e066fe/data/VAST/vast_test.csv
    checksum: "2ed9253c1ae75e3c5b4580a677b461f7"
    sha256: "32931d3390c5bf71fcfbb98e517ae38a11388d4258afbb5b0d612a6211335cec"
  - dest: assets/raw/vast/vast_train.zip
    url: https://raw.githubusercontent.com/HITSZ-HLT/JointCL/0aa1f800824734a4dbac08ac29b1782a6344cfd4/datasets/VAST/vast_train.zip
    checksum: "e7612abd6204b012c0e97d2be8e0dfed"
    sha256: "e8e3639ae80728bf6f14819a0427375a4051356e5163ce1406560b767a35e433"
  - dest: assets/raw/wtwt/aet_hum.raw
    url: https://raw.githubusercontent.com/HLT-HITSZ/TPDG/aad887378248eed145730eef2eef3e9014d256f9/raw_data/aet_hum.raw
    checksum: "ac05f5b0b1630e9216ee7ca2857df34e"
    sha256: "8b9fdb64d9807d818cb6f6c629d5901ea67fb725c0eb7f731ae122382cb5ea7d"
  - dest: assets/raw/wtwt/antm_ci.raw
    url: https://raw.githubusercontent.com/HLT-HITSZ/TPDG/aad887378248eed145730eef2eef3e9014d256f9/raw_data/antm_ci.raw
    checksum: "57757b57de6d8bb481bf6146d8023201"
    sha256: "a4ace5910a4b5d555e0603d382dbc181c0de015ef57bb534517b650f58284ec2"
  - dest: assets/raw/wtwt/ci_esrx.raw
    url: https://raw.githubusercontent.com/HLT-HITSZ/TPDG/aad887378248eed145730eef2eef3e9014d256f9/raw_data/ci_esrx.raw
    checksum: "072ffbf02100e761a9bdb376b7cc9eb1"
    sha256: "5502d20e7dd8da7b4153a460464218520ad93e1051e3f488c4ef9f8d536a01f1"
  - dest: assets/raw/wtwt/cvs_aet.raw
    url: https://raw.githubusercontent.com/HLT-HITSZ/TPDG/aad887378248eed145730eef2eef3e9014d256f9/raw_data/cvs_aet.raw
    checksum: "d175cf2ccb011456c8af89d829e8d2a5"
    sha256: "482ca092ffa199579f86367cdc6324c8dfff8b53ed62171672bf91bfa7d0d3f9"
