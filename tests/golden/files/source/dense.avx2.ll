; ModuleID = 'hone'
source_filename = "hone"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

; Function Attrs: nounwind
define i32 @run(ptr %0, ptr %1, ptr %2) #0 {
entry:
  %3 = alloca [6 x i64], align 8
  %4 = getelementptr i8, ptr %0, i64 32
  %5 = load ptr, ptr %4, align 8
  %6 = getelementptr i8, ptr %0, i64 24
  %7 = load ptr, ptr %6, align 8
  %8 = getelementptr i8, ptr %0, i64 16
  %9 = load ptr, ptr %8, align 8
  %10 = getelementptr i8, ptr %0, i64 8
  %11 = load ptr, ptr %10, align 8
  %12 = load ptr, ptr %0, align 8
  store ptr %2, ptr %3, align 8
  %13 = getelementptr inbounds i8, ptr %3, i64 8
  store ptr %12, ptr %13, align 8
  %14 = getelementptr inbounds i8, ptr %3, i64 16
  store ptr %11, ptr %14, align 8
  %15 = getelementptr inbounds i8, ptr %3, i64 24
  store ptr %9, ptr %15, align 8
  %16 = getelementptr inbounds i8, ptr %3, i64 32
  store ptr %7, ptr %16, align 8
  %17 = getelementptr inbounds i8, ptr %3, i64 40
  store ptr %5, ptr %17, align 8
  %18 = load ptr, ptr %2, align 8
  %19 = call i32 %18(ptr nonnull %2, i64 3, ptr nonnull @run_task, ptr nonnull %3) #2
  %.not = icmp eq i32 %19, 0
  %common.ret.op = select i1 %.not, i32 0, i32 %19
  ret i32 %common.ret.op
}

; Function Attrs: nounwind
define internal i32 @run_task(ptr %0, i64 %1, i64 %2, i32 %3) #0 {
entry:
  %4 = getelementptr i8, ptr %0, i64 8
  %5 = load ptr, ptr %4, align 8
  %6 = getelementptr i8, ptr %0, i64 24
  %7 = load ptr, ptr %6, align 8
  %8 = getelementptr i8, ptr %0, i64 32
  %9 = load ptr, ptr %8, align 8
  %10 = getelementptr i8, ptr %0, i64 40
  %11 = load ptr, ptr %10, align 8
  %.not = icmp slt i64 %1, %2
  br i1 %.not, label %loop.preheader, label %common.ret

loop.preheader:                                   ; preds = %entry
  %12 = load <8 x float>, ptr %7, align 4, !invariant.load !0
  br label %loop

common.ret.loopexit:                              ; preds = %after
  br label %common.ret

common.ret:                                       ; preds = %common.ret.loopexit, %entry
  %common.ret.op = phi i32 [ 0, %entry ], [ 0, %common.ret.loopexit ]
  ret i32 %common.ret.op

loop:                                             ; preds = %loop.preheader, %after
  %13 = phi i64 [ %33, %after ], [ %1, %loop.preheader ]
  %.idx = mul i64 %13, 40
  %14 = getelementptr i8, ptr %5, i64 %.idx
  br label %loop1

loop1:                                            ; preds = %loop1, %loop
  %.05 = phi <8 x float> [ zeroinitializer, %loop ], [ %23, %loop1 ]
  %.0 = phi <8 x float> [ zeroinitializer, %loop ], [ %20, %loop1 ]
  %15 = phi i64 [ 0, %loop ], [ %24, %loop1 ]
  %16 = getelementptr float, ptr %14, i64 %15
  %17 = load float, ptr %16, align 4, !invariant.load !0
  %.idx6 = shl i64 %15, 5
  %18 = getelementptr i8, ptr %11, i64 %.idx6
  %19 = load <8 x float>, ptr %18, align 4, !invariant.load !0
  %.splatinsert = insertelement <8 x float> poison, float %17, i64 0
  %.splat = shufflevector <8 x float> %.splatinsert, <8 x float> poison, <8 x i32> zeroinitializer
  %20 = call <8 x float> @llvm.fmuladd.v8f32(<8 x float> %.splat, <8 x float> %19, <8 x float> %.0)
  %21 = getelementptr i8, ptr %16, i64 20
  %22 = load float, ptr %21, align 4, !invariant.load !0
  %.splatinsert2 = insertelement <8 x float> poison, float %22, i64 0
  %.splat3 = shufflevector <8 x float> %.splatinsert2, <8 x float> poison, <8 x i32> zeroinitializer
  %23 = call <8 x float> @llvm.fmuladd.v8f32(<8 x float> %.splat3, <8 x float> %19, <8 x float> %.05)
  %24 = add nuw nsw i64 %15, 1
  %.not7 = icmp eq i64 %24, 5
  br i1 %.not7, label %after, label %loop1

after:                                            ; preds = %loop1
  %.lcssa10 = phi <8 x float> [ %20, %loop1 ]
  %.lcssa = phi <8 x float> [ %23, %loop1 ]
  %25 = fadd <8 x float> %.lcssa10, %12
  %26 = fcmp olt <8 x float> %25, zeroinitializer
  %27 = select <8 x i1> %26, <8 x float> zeroinitializer, <8 x float> %25
  %.idx8 = shl i64 %13, 6
  %28 = getelementptr i8, ptr %9, i64 %.idx8
  store <8 x float> %27, ptr %28, align 4
  %29 = fadd <8 x float> %.lcssa, %12
  %30 = fcmp olt <8 x float> %29, zeroinitializer
  %31 = select <8 x i1> %30, <8 x float> zeroinitializer, <8 x float> %29
  %32 = getelementptr i8, ptr %28, i64 32
  store <8 x float> %31, ptr %32, align 4
  %33 = add nsw i64 %13, 1
  %.not9 = icmp eq i64 %33, %2
  br i1 %.not9, label %common.ret.loopexit, label %loop
}

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare <8 x float> @llvm.fmuladd.v8f32(<8 x float>, <8 x float>, <8 x float>) #1

attributes #0 = { nounwind "min-legal-vector-width"="256" "tune-cpu"="x86-64-v3" }
attributes #1 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #2 = { nounwind }

!0 = !{}
