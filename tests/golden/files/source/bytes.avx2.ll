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
  %.01 = phi <8 x i32> [ zeroinitializer, %entry ], [ %36, %loop ]
  %.0 = phi <8 x i32> [ zeroinitializer, %entry ], [ %25, %loop ]
  %8 = phi i64 [ 0, %entry ], [ %37, %loop ]
  %9 = shl i64 %8, 2
  %10 = getelementptr i8, ptr %3, i64 %9
  %11 = load i32, ptr %10, align 1
  %12 = shl i64 %8, 5
  %13 = getelementptr i8, ptr %7, i64 %12
  %unmaskedload2 = load <16 x i16>, ptr %13, align 1
  %14 = insertelement <8 x i32> poison, i32 %11, i64 0
  %15 = shufflevector <8 x i32> %14, <8 x i32> poison, <8 x i32> zeroinitializer
  %16 = bitcast <8 x i32> %15 to <16 x i16>
  %17 = and <16 x i16> %16, <i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255>
  %18 = shl <16 x i16> %unmaskedload2, <i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8>
  %19 = ashr exact <16 x i16> %18, <i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8>
  %20 = call <8 x i32> @llvm.x86.avx2.pmadd.wd(<16 x i16> %17, <16 x i16> %19)
  %21 = add <8 x i32> %.0, %20
  %22 = lshr <16 x i16> %16, <i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8>
  %23 = ashr <16 x i16> %unmaskedload2, <i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8>
  %24 = call <8 x i32> @llvm.x86.avx2.pmadd.wd(<16 x i16> %22, <16 x i16> %23)
  %25 = add <8 x i32> %21, %24
  %26 = getelementptr i8, ptr %10, i64 12
  %27 = load i32, ptr %26, align 1
  %28 = insertelement <8 x i32> poison, i32 %27, i64 0
  %29 = shufflevector <8 x i32> %28, <8 x i32> poison, <8 x i32> zeroinitializer
  %30 = bitcast <8 x i32> %29 to <16 x i16>
  %31 = and <16 x i16> %30, <i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255, i16 255>
  %32 = call <8 x i32> @llvm.x86.avx2.pmadd.wd(<16 x i16> %31, <16 x i16> %19)
  %33 = add <8 x i32> %.01, %32
  %34 = lshr <16 x i16> %30, <i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8, i16 8>
  %35 = call <8 x i32> @llvm.x86.avx2.pmadd.wd(<16 x i16> %34, <16 x i16> %23)
  %36 = add <8 x i32> %33, %35
  %37 = add nuw nsw i64 %8, 1
  %.not = icmp eq i64 %37, 3
  br i1 %.not, label %after, label %loop

after:                                            ; preds = %loop
  %.lcssa3 = phi <8 x i32> [ %25, %loop ]
  %.lcssa = phi <8 x i32> [ %36, %loop ]
  store <8 x i32> %.lcssa3, ptr %5, align 4
  %38 = getelementptr i8, ptr %5, i64 32
  store <8 x i32> %.lcssa, ptr %38, align 4
  ret i32 0
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: read)
declare <8 x i32> @llvm.masked.load.v8i32.p0(ptr nocapture, i32 immarg, <8 x i1>, <8 x i32>) #1

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(none)
declare <8 x i32> @llvm.x86.avx2.pmadd.wd(<16 x i16>, <16 x i16>) #2

attributes #0 = { nounwind "min-legal-vector-width"="256" "tune-cpu"="x86-64-v3" }
attributes #1 = { nocallback nofree nosync nounwind willreturn memory(argmem: read) }
attributes #2 = { nocallback nofree nosync nounwind willreturn memory(none) }
