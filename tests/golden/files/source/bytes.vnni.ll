; ModuleID = 'hone'
source_filename = "hone"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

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
  %.01 = phi <8 x i32> [ zeroinitializer, %entry ], [ %21, %loop ]
  %.0 = phi <8 x i32> [ zeroinitializer, %entry ], [ %16, %loop ]
  %8 = phi i64 [ 0, %entry ], [ %22, %loop ]
  %9 = shl i64 %8, 2
  %10 = getelementptr i8, ptr %3, i64 %9
  %11 = load i32, ptr %10, align 1
  %12 = shl i64 %8, 5
  %13 = getelementptr i8, ptr %7, i64 %12
  %unmaskedload = load <8 x i32>, ptr %13, align 1
  %14 = insertelement <8 x i32> poison, i32 %11, i64 0
  %15 = shufflevector <8 x i32> %14, <8 x i32> poison, <8 x i32> zeroinitializer
  %16 = call <8 x i32> @llvm.x86.avx512.vpdpbusd.256(<8 x i32> %.0, <8 x i32> %15, <8 x i32> %unmaskedload)
  %17 = getelementptr i8, ptr %10, i64 12
  %18 = load i32, ptr %17, align 1
  %19 = insertelement <8 x i32> poison, i32 %18, i64 0
  %20 = shufflevector <8 x i32> %19, <8 x i32> poison, <8 x i32> zeroinitializer
  %21 = call <8 x i32> @llvm.x86.avx512.vpdpbusd.256(<8 x i32> %.01, <8 x i32> %20, <8 x i32> %unmaskedload)
  %22 = add nuw nsw i64 %8, 1
  %.not = icmp eq i64 %22, 3
  br i1 %.not, label %after, label %loop

after:                                            ; preds = %loop
  %.lcssa2 = phi <8 x i32> [ %16, %loop ]
  %.lcssa = phi <8 x i32> [ %21, %loop ]
  store <8 x i32> %.lcssa2, ptr %5, align 4
  %23 = getelementptr i8, ptr %5, i64 32
  store <8 x i32> %.lcssa, ptr %23, align 4
  ret i32 0
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: read)
declare <8 x i32> @llvm.masked.load.v8i32.p0(ptr nocapture, i32 immarg, <8 x i1>, <8 x i32>) #1

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(none)
declare <8 x i32> @llvm.x86.avx512.vpdpbusd.256(<8 x i32>, <8 x i32>, <8 x i32>) #2

attributes #0 = { nounwind "min-legal-vector-width"="512" "tune-cpu"="cascadelake" }
attributes #1 = { nocallback nofree nosync nounwind willreturn memory(argmem: read) }
attributes #2 = { nocallback nofree nosync nounwind willreturn memory(none) }
