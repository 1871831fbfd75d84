"""Twenty of OpenCV's operations on `UMat`. Takes the results' file, a scale and a repeat count."""

import sys

import cv2
import numpy as np

if not cv2.ocl.useOpenCL():
    sys.exit("OpenCV found no OpenCL device")
scale, repeats = map(int, sys.argv[2:] or (1, 1))
width, height = 640 * scale, 480 * scale
pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
colour, grey = cv2.UMat(pixels), cv2.UMat(np.ascontiguousarray(pixels[..., 1]))
floats, square = cv2.UMat(pixels[..., 0].astype(np.float32)), np.ones((5, 5), np.uint8)
turn = cv2.getRotationMatrix2D((width / 2, height / 2), 20, 1.1)
for _ in range(repeats):
    results = {
        "cvtColor": cv2.cvtColor(colour, cv2.COLOR_BGR2HSV),
        "GaussianBlur": cv2.GaussianBlur(colour, (7, 7), 1.5),
        "blur": cv2.blur(colour, (5, 5)),
        "medianBlur": cv2.medianBlur(grey, 3),
        "bilateralFilter": cv2.bilateralFilter(grey, 5, 40, 3),
        "Sobel": cv2.Sobel(grey, cv2.CV_32F, 1, 0),
        "Laplacian": cv2.Laplacian(grey, cv2.CV_16S, ksize=5),
        "Canny": cv2.Canny(grey, 300, 600),
        "resize": cv2.resize(colour, (400 * scale, 300 * scale), interpolation=cv2.INTER_CUBIC),
        "warpAffine": cv2.warpAffine(floats, turn, (width, height)),
        "pyrDown": cv2.pyrDown(colour),
        "erode": cv2.erode(grey, square),
        "dilate": cv2.dilate(colour, square),
        "threshold": cv2.threshold(grey, 100, 255, cv2.THRESH_BINARY)[1],
        "equalizeHist": cv2.equalizeHist(grey),
        "integral": cv2.integral(grey),
        "addWeighted": cv2.addWeighted(floats, 0.3, floats, 0.5, 2),
        "transpose": cv2.transpose(colour),
        "dft": cv2.dft(floats),
        "cornerHarris": cv2.cornerHarris(floats, 2, 3, 0.04),
    }
np.savez(sys.argv[1], **{name: result.get() for name, result in results.items()})
