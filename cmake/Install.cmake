# What `cmake --install` and the Debian package hold. Nothing in it knows its own prefix, so it can
# be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

foreach(target hone_runtime_shared tune-runner hone tune)
  if(TARGET ${target})
    install(TARGETS ${target} EXPORT hone FILE_SET HEADERS)
    # LLVM and the others may lie where the loader does not look.
    set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
endforeach()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hone)
install(EXPORT hone NAMESPACE hone:: FILE hone-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(hone-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/hone-config-version.cmake DESTINATION ${package_folder})

install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
if(TARGET tune)
  set(data ${CMAKE_INSTALL_DATADIR})
  install(FILES cli/completion/tune.bash DESTINATION ${data}/bash-completion/completions RENAME tune)
  install(FILES cli/completion/tune.zsh DESTINATION ${data}/zsh/vendor-completions RENAME _tune)
  install(FILES cli/completion/tune.fish DESTINATION ${data}/fish/vendor_completions.d)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Hone project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libdlpack-dev) # hone/runtime.h includes its header
if(TARGET hone_codegen)
  # dpkg-shlibdeps misses it, since the programs reach it through a link in another package.
  get_directory_property(llvm_version DIRECTORY codegen DEFINITION LLVM_VERSION_MAJOR)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libllvm${llvm_version}")
endif()
include(CPack)
