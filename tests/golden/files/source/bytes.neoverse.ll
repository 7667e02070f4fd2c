; ModuleID = 'hone'
source_filename = "hone"
target datalayout = "e-m:e-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32"
target triple = "aarch64-unknown-linux-gnu"

; Function Attrs: nounwind
define i32 @run(ptr %0, ptr %1, ptr %2) #0 {
entry:
  %3 = load ptr, ptr %0, align 8
  %4 = getelementptr i8, ptr %0, i64 16
  %5 = load ptr, ptr %4, align 8
  %6 = getelementptr i8, ptr %0, i64 24
  %7 = load ptr, ptr %6, align 8
  br label %loop

loop:                                             ; preds = %loop, %entry
  %.01 = phi <4 x i32> [ zeroinitializer, %entry ], [ %28, %loop ]
  %.0 = phi <4 x i32> [ zeroinitializer, %entry ], [ %20, %loop ]
  %8 = phi i64 [ 0, %entry ], [ %29, %loop ]
  %9 = shl i64 %8, 2
  %10 = getelementptr i8, ptr %3, i64 %9
  %11 = load i32, ptr %10, align 1
  %12 = shl i64 %8, 4
  %13 = getelementptr i8, ptr %7, i64 %12
  %unmaskedload2 = load <16 x i8>, ptr %13, align 1
  %14 = insertelement <4 x i32> poison, i32 %11, i64 0
  %15 = call <4 x i32> @llvm.aarch64.neon.sdot.v4i32.v16i8(<4 x i32> zeroinitializer, <16 x i8> <i8 -128, i8 -128, i8 -128, i8 -128, i8 -128, i8 -128, i8 -128, i8 -128, i8 -128, i8 -128, i8 -128, i8 -128, i8 -128, i8 -128, i8 -128, i8 -128>, <16 x i8> %unmaskedload2)
  %16 = xor <4 x i32> %14, <i32 -2139062144, i32 poison, i32 poison, i32 poison>
  %17 = shufflevector <4 x i32> %16, <4 x i32> poison, <4 x i32> zeroinitializer
  %18 = bitcast <4 x i32> %17 to <16 x i8>
  %19 = call <4 x i32> @llvm.aarch64.neon.sdot.v4i32.v16i8(<4 x i32> %.0, <16 x i8> %18, <16 x i8> %unmaskedload2)
  %20 = sub <4 x i32> %19, %15
  %21 = getelementptr i8, ptr %10, i64 12
  %22 = load i32, ptr %21, align 1
  %23 = insertelement <4 x i32> poison, i32 %22, i64 0
  %24 = xor <4 x i32> %23, <i32 -2139062144, i32 poison, i32 poison, i32 poison>
  %25 = shufflevector <4 x i32> %24, <4 x i32> poison, <4 x i32> zeroinitializer
  %26 = bitcast <4 x i32> %25 to <16 x i8>
  %27 = call <4 x i32> @llvm.aarch64.neon.sdot.v4i32.v16i8(<4 x i32> %.01, <16 x i8> %26, <16 x i8> %unmaskedload2)
  %28 = sub <4 x i32> %27, %15
  %29 = add nuw nsw i64 %8, 1
  %.not = icmp eq i64 %29, 3
  br i1 %.not, label %after, label %loop

after:                                            ; preds = %loop
  %.lcssa3 = phi <4 x i32> [ %20, %loop ]
  %.lcssa = phi <4 x i32> [ %28, %loop ]
  store <4 x i32> %.lcssa3, ptr %5, align 4
  %30 = getelementptr i8, ptr %5, i64 16
  store <4 x i32> %.lcssa, ptr %30, align 4
  ret i32 0
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: read)
declare <4 x i32> @llvm.masked.load.v4i32.p0(ptr nocapture, i32 immarg, <4 x i1>, <4 x i32>) #1

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(none)
declare <4 x i32> @llvm.aarch64.neon.sdot.v4i32.v16i8(<4 x i32>, <16 x i8>, <16 x i8>) #2

attributes #0 = { nounwind "min-legal-vector-width"="128" "tune-cpu"="neoverse-n1" }
attributes #1 = { nocallback nofree nosync nounwind willreturn memory(argmem: read) }
attributes #2 = { nocallback nofree nosync nounwind willreturn memory(none) }
