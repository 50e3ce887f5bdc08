.. list-table::
   :header-rows: 1

   * - Work
     - symconv
     - Beside
     - Its time
     - Ratio
     - Aim
     - Note
   * - Boundary map of three 3x3 layers on 8x8
     - 0.24 ms
     - SymPy, pixel by pixel
     - 6.3 s
     - 26,056x
     - 100x
     -
   * - analyze, 10 layers
     - 0.59 ms
     -
     -
     -
     -
     - 59 µs a layer
   * - analyze, 100 layers
     - 5.6 ms
     -
     -
     -
     -
     - 56 µs a layer
   * - analyze, 1,000 layers
     - 59 ms
     -
     -
     -
     -
     - 59 µs a layer
   * - analyze, zoo.resnet18 at 224 pixels a side
     - 2.4 ms
     -
     -
     -
     -
     -
   * - analyze, zoo.resnet18 at 100,000 pixels a side
     - 2.4 ms
     -
     -
     -
     -
     -
   * - prove a shift, 10 layers at 32 pixels a side
     - 1.2 ms
     - one random trial
     - 1.4 ms
     - 1.2x
     - 2x (missed)
     -
   * - prove a shift, 10 layers at 1,024 pixels a side
     - 0.87 ms
     - one random trial
     - 362 ms
     - 417x
     - 2x
     -
   * - prove a shift, 10 layers at a billion pixels a side
     - 0.87 ms
     -
     -
     -
     -
     - 87 µs a layer
   * - prove a shift, 100 layers at a billion pixels a side
     - 7.4 ms
     -
     -
     -
     -
     - 74 µs a layer
   * - prove a shift, 1,000 layers at a billion pixels a side
     - 76 ms
     -
     -
     -
     -
     - 76 µs a layer
   * - prove D4 for all weights, 10 layers of 16 channels
     - 29 ms
     -
     -
     -
     -
     -
   * - prove D4 for all weights, 100 layers of 16 channels
     - 283 ms
     -
     -
     -
     -
     -
   * - prove D4 for all weights, 10 layers of 160 channels
     - 275 ms
     -
     -
     -
     -
     -
   * - verify a proof, 100 layers
     - 42 ms
     -
     -
     -
     -
     -
   * - residual, 4 layers
     - 8.8 ms
     -
     -
     -
     -
     -
   * - check, a shrunk image and kernels for 2 layers at 8x8
     - 22 ms
     -
     -
     -
     -
     -
   * - check, a shrunk image and kernels for 20 layers at 128x128
     - 255 ms
     -
     -
     -
     -
     -
   * - a shrunk witness for uniform_filter(2)
     - 11 ms
     - hypothesis.find
     - 124 ms
     - 11x
     - 2x
     - non-zero pixels: 1 beside 1
   * - a shrunk witness for median_filter(4)
     - 13 ms
     - hypothesis.find
     - 2.4 s
     - 188x
     - 2x
     - non-zero pixels: 1 beside 1
   * - a shrunk witness for block_reduce(2)
     - 22 ms
     - hypothesis.find
     - 230 ms
     - 10x
     - 2x
     - non-zero pixels: 1 beside 6
   * - a shrunk witness for skeletonize
     - 21 ms
     - hypothesis.find
     - 74 ms
     - 3.6x
     - 2x
     - non-zero pixels: 3 beside 6
   * - a shrunk witness for opening by 2x2
     - 9.1 ms
     - hypothesis.find
     - 149 ms
     - 16x
     - 2x
     - non-zero pixels: 1 beside 1
   * - a shrunk witness for Canny
     - 11 ms
     - hypothesis.find
     - 241 ms
     - 22x
     - 2x
     - non-zero pixels: 1 beside 1
   * - 1,000 candidates for np.abs
     - 175 ms
     - hypothesis.find
     - 1.5 s
     - 8.7x
     - 5x
     -
   * - loss_floor, 1,000 binary images of 32x32
     - 40 ms
     - numpy.unique
     - 2.5 s
     - 61x
     - 10x
     -
   * - loss_floor, 4,000 binary images of 32x32
     - 221 ms
     - 4 times 1,000 images
     - 160 ms
     - 0.72x
     -
     -
   * - loss_floor, 1,000 8-bit images of 32x32
     - 46 ms
     - numpy.unique
     - 935 ms
     - 20x
     - 10x
     -
   * - loss_floor, 4,000 8-bit images of 32x32
     - 313 ms
     - 4 times 1,000 images
     - 184 ms
     - 0.59x
     -
     -
   * - loss_floor, 1,000 float images of 32x32
     - 68 ms
     - numpy.unique
     - 731 ms
     - 11x
     - 10x
     -
   * - loss_floor, 4,000 float images of 32x32
     - 338 ms
     - 4 times 1,000 images
     - 270 ms
     - 0.80x
     -
     -
   * - prove a D4 network of 10 layers
     - 69 ms
     -
     -
     -
     -
     -
   * - prove a D4 network of 40 layers
     - 225 ms
     - 4 times 10 layers
     - 275 ms
     - 1.2x
     -
     -
   * - import symconv
     - 28 ms
     - import sympy
     - 417 ms
     - 15x
     - 0.833x
     -
   * - symconv --help
     - 71 ms
     - import sympy
     - 417 ms
     - 5.8x
     - 0.833x
     -
   * - import symconv and prove a first claim
     - 656 ms
     - import sympy
     - 417 ms
     - 0.64x
     -
     -
   * - symconv analyze, the U-Net at 572x572
     - 873 ms
     - import sympy
     - 417 ms
     - 0.48x
     -
     -
   * - symconv check, the U-Net and a shift by 16
     - 722 ms
     - import sympy
     - 417 ms
     - 0.58x
     -
     -
   * - symconv tiles, the U-Net in 25 tiles
     - 685 ms
     - import sympy
     - 417 ms
     - 0.61x
     -
     -
   * - analyze, ResNet-50 trunk at 224x224
     - 19 ms
     - one random trial
     - 137 ms
     - 7.3x
     - 2x
     -
   * - interior proof, ResNet-50 trunk at 1024x1024
     - 25 ms
     - one random trial
     - 4.1 s
     - 164x
     - 10x
     -
   * - analyze, two convolutions at 32x32
     - 0.87 ms
     - one random trial
     - 0.13 ms
     - 0.15x
     -
     -
   * - analyze, MobileNetV2 trunk at 224x224
     - 19 ms
     - one random trial
     - 26 ms
     - 1.3x
     -
     -
   * - analyze, DenseNet-201 trunk at 224x224
     - 87 ms
     - one random trial
     - 169 ms
     - 1.9x
     -
     -
   * - analyze, 3-D SegResNet at 64x64x64
     - 13 ms
     - one random trial
     - 693 ms
     - 52x
     -
     -
   * - check, a shrunk witness for ResNet-18 at 224x224
     - 1.4 s
     -
     -
     -
     -
     -
   * - repairs for that
     - 2.3 s
     -
     -
     -
     -
     -
   * - analyze two layers in ONNX, 64x64
     - 0.52 ms
     - one trial
     - 0.49 ms
     - 0.95x
     -
     - ours opens the file each time; ONNX Runtime's session takes 0.001 s more
   * - prove a shift of two layers in ONNX, 64x64
     - 0.89 ms
     - one trial
     - 0.49 ms
     - 0.55x
     -
     - ours opens the file each time; ONNX Runtime's session takes 0.001 s more
   * - analyze ResNet-50's trunk in ONNX, 224x224
     - 8.7 ms
     - one trial
     - 98 ms
     - 11x
     - 2x
     - ours opens the file each time; ONNX Runtime's session takes 0.064 s more
   * - analyze ResNet-50's trunk in ONNX, 1024x1024
     - 14 ms
     - one trial
     - 2.0 s
     - 135x
     - 10x
     - ours opens the file each time; ONNX Runtime's session takes 0.068 s more
   * - prove a shift of ResNet-50's trunk in ONNX, 1024x1024
     - 22 ms
     - one trial
     - 2.0 s
     - 88x
     - 10x
     - ours opens the file each time; ONNX Runtime's session takes 0.068 s more
   * - Tile 1280x1280 from disk to disk
     - 1.0 s
     -
     -
     -
     -
     - adds 156 MB to the peak memory
   * - Tile 4048x4048 from disk to disk
     - 7.6 s
     -
     -
     -
     -
     - adds 186 MB to the peak memory
   * - Tile a U-Net of 3 downsamplings, 2048x2048 in windows of 512
     - 1.8 s
     - MONAI, 25% overlap
     - 2.8 s
     - 1.6x
     - 1x
     - worst pixel off by 1e-06 of the peak, MONAI's by 37%
   * - Tile a U-Net of 3 downsamplings, 2048x2048 in windows of 512
     - 1.8 s
     - MONAI, 50% overlap
     - 3.8 s
     - 2.1x
     - 2x
     - worst pixel off by 1e-06 of the peak, MONAI's by 43%
   * - Tile a U-Net of 4 downsamplings, 2048x2048 in windows of 512
     - 2.3 s
     - MONAI, 25% overlap
     - 3.0 s
     - 1.3x
     -
     - worst pixel off by 3e-06 of the peak, MONAI's by 48%
   * - Tile a U-Net of 4 downsamplings, 2048x2048 in windows of 512
     - 2.3 s
     - MONAI, 50% overlap
     - 5.5 s
     - 2.4x
     -
     - worst pixel off by 3e-06 of the peak, MONAI's by 39%
   * - Plan 100,000 x 100,000 pixels
     - 128 ms
     -
     -
     -
     -
     - 58,081 tiles, 0.4 MB allocated

Measured on 2027-01-04 on 2 x86_64 cores, with Python 3.11.7, numpy 2.4.6, sympy 1.14.0, hypothesis 6.179.0, torch 2.14.1, onnxruntime 1.32.0, monai 1.6.2. The ratio is the alternative's time over symconv's.
