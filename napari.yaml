name: napari-gabor-parts
display_name: Gabor Parts
visibility: public
categories: [Annotation, Measurement]
contributions:
  commands:
    - id: napari-gabor-parts.all_steps
      title: All steps
      python_name: napari_gabor_parts.plugin.widgets.steps:AllSteps
    - id: napari-gabor-parts.annotate
      title: Annotate landmarks
      python_name: napari_gabor_parts.plugin.widgets.annotate:AnnotateWidget
    - id: napari-gabor-parts.train
      title: Train model
      python_name: napari_gabor_parts.plugin.widgets.train:TrainWidget
    - id: napari-gabor-parts.detect
      title: Detect
      python_name: napari_gabor_parts.plugin.widgets.detect:DetectWidget
    - id: napari-gabor-parts.review
      title: Review
      python_name: napari_gabor_parts.plugin.widgets.review:ReviewWidget
    - id: napari-gabor-parts.audit
      title: Audit
      python_name: napari_gabor_parts.plugin.widgets.audit:AuditWidget
    - id: napari-gabor-parts.export
      title: Export
      python_name: napari_gabor_parts.plugin.widgets.export:ExportWidget
    - id: napari-gabor-parts.read_labels
      title: Open labelled images
      python_name: napari_gabor_parts.plugin.contributions:get_labels_reader
    - id: napari-gabor-parts.read_video
      title: Open a video or a microscope file
      python_name: napari_gabor_parts.plugin.contributions:get_video_reader
    - id: napari-gabor-parts.write_labels
      title: Save landmarks as labels
      python_name: napari_gabor_parts.plugin.contributions:write_points
    - id: napari-gabor-parts.synthetic_sample
      title: Synthetic wings
      python_name: napari_gabor_parts.plugin.contributions:synthetic_sample
    - id: napari-gabor-parts.fly_wings_sample
      title: Fly wings
      python_name: napari_gabor_parts.plugin.contributions:fly_wings_sample
  widgets:
    - { command: napari-gabor-parts.all_steps, display_name: All steps, tabify: true }
    - { command: napari-gabor-parts.annotate, display_name: Annotate landmarks, tabify: true }
    - { command: napari-gabor-parts.train, display_name: Train model, tabify: true }
    - { command: napari-gabor-parts.detect, display_name: Detect, tabify: true }
    - { command: napari-gabor-parts.review, display_name: Review, tabify: true }
    - { command: napari-gabor-parts.audit, display_name: Audit, tabify: true }
    - { command: napari-gabor-parts.export, display_name: Export, tabify: true }
  menus:
    napari/layers/annotate:
      - command: napari-gabor-parts.annotate
  readers:
    - command: napari-gabor-parts.read_labels
      filename_patterns: ["*.labels.csv", "*.tps", "*.slp"]
    - command: napari-gabor-parts.read_video
      filename_patterns: [
          "*.mp4", "*.m4v", "*.mov", "*.avi", "*.mkv", "*.webm", "*.mj2", "*.wmv", "*.asf", "*.flv", "*.mxf",
          "*.mpg", "*.mpeg", "*.mts", "*.m2ts", "*.ts", "*.h264", "*.h265", "*.hevc", "*.czi", "*.nd2", "*.lif",
        ]
  writers:
    - command: napari-gabor-parts.write_labels
      display_name: Gabor Parts labels
      # napari prefers the writer of the fewest kinds, so naming a second leaves its own as the default for points.
      layer_types: [points, "vectors*"]
      filename_extensions: [.labels.csv]
  sample_data:
    - { command: napari-gabor-parts.synthetic_sample, key: synthetic, display_name: Synthetic wings }
    - { command: napari-gabor-parts.fly_wings_sample, key: fly_wings, display_name: "Fly wings (2 MB download, CC BY-NC-SA)" }
